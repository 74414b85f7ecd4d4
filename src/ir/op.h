#pragma once

#include <memory>
#include <string>

#include "base/function_ref.h"
#include "ir/ops.h"

namespace conrod::ir {

enum class OpKind : uint8_t {
#define CONROD_ENUMERATOR(Name) Name,
  CONROD_OPS(CONROD_ENUMERATOR)
#undef CONROD_ENUMERATOR
};

/// For example "Conv".
std::string to_string(OpKind kind);

template <class T>
struct KindOf;
#define CONROD_KIND_OF(Name)                       \
  template <>                                      \
  struct KindOf<op::Name> {                        \
    static constexpr OpKind kValue = OpKind::Name; \
  };
CONROD_OPS(CONROD_KIND_OF)
#undef CONROD_KIND_OF

/// Any one core operation. Immutable, and cheap to copy.
class Op {
 public:
  template <class T, OpKind Kind = KindOf<T>::kValue>
  Op(T op)  // NOLINT(google-explicit-constructor)
      : kind_(Kind), fields_(std::make_shared<const T>(std::move(op))) {}

  OpKind kind() const { return kind_; }

  template <class... T>
  bool is() const {
    return ((kind_ == KindOf<T>::kValue) || ...);
  }
  /// Null if it is another operation.
  template <class T>
  const T* as() const {
    return is<T>() ? static_cast<const T*>(fields_.get()) : nullptr;
  }
  bool is_view() const { return is<op::Reshape, op::Transpose, op::Broadcast, op::Slice>(); }

  template <class Visitor>
  decltype(auto) visit(Visitor&& visitor) const {
    switch (kind_) {
#define CONROD_CASE(Name) \
  case OpKind::Name: return visitor(*static_cast<const op::Name*>(fields_.get()));
      CONROD_OPS(CONROD_CASE)
#undef CONROD_CASE
    }
    __builtin_unreachable();
  }

  /// Visits every size among its fields, but not those inside its subgraphs.
  void for_each_dim(FunctionRef<void(const Dim&)> visitor) const;
  Op with_dims(FunctionRef<Dim(const Dim&)> change) const;

  std::vector<Subgraph> subgraphs() const;
  Op with_subgraphs(FunctionRef<Subgraph(const Subgraph&)> change) const;

  /// Equal for operations that give equal results from equal inputs.
  std::string identity() const;

 private:
  OpKind kind_;
  std::shared_ptr<const void> fields_;
};

/// For example "Softmax(axis=1, log=false)".
std::string to_string(const Op& op);

}  // namespace conrod::ir
