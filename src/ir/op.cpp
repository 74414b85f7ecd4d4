#include "ir/op.h"

#include <array>

#include "base/bytes.h"

namespace conrod::ir {
namespace {

template <class T>
concept HasFields = requires(T& value) {
  value.fields();
};

template <class T>
concept Listed = !std::is_same_v<std::remove_const_t<T>, std::string> && requires(T & value) {
  value.begin();
};

/// Calls `visitor` on each `Leaf` that `value` holds, however deeply.
template <class Leaf, class T, class Visitor>
void walk(T& value, const Visitor& visitor) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, Leaf>) {
    visitor(value);
  } else if constexpr (std::is_same_v<Plain, Type>) {
    walk<Leaf>(value.shape, visitor);
  } else if constexpr (HasFields<T>) {
    std::apply([&](auto&... field) { (walk<Leaf>(field, visitor), ...); }, value.fields());
  } else if constexpr (Listed<T>) {
    for (auto& item : value) walk<Leaf>(item, visitor);
  }
}

template <class Leaf>
Op with_changed(const Op& op, FunctionRef<Leaf(const Leaf&)> change) {
  return op.visit([&](auto copy) {
    walk<Leaf>(copy, [&](Leaf& leaf) { leaf = change(leaf); });
    return Op(std::move(copy));
  });
}

template <class Enum>
std::string pick(Enum value, std::initializer_list<const char*> names) {
  return names.begin()[static_cast<size_t>(value)];
}

std::string enum_name(Fn fn) { return to_string(fn); }
std::string enum_name(DType dtype) { return to_string(dtype); }
std::string enum_name(op::Combine c) { return pick(c, {"replace", "add", "mul", "min", "max"}); }
std::string enum_name(op::Pad::Mode m) { return pick(m, {"constant", "edge", "reflect", "wrap"}); }
std::string enum_name(op::Pool::Kind k) { return pick(k, {"max", "mean", "mean_with_pads"}); }
std::string enum_name(op::Reduce::Kind kind) {
  return pick(kind, {"sum", "mean", "product", "min", "max"});
}
std::string enum_name(op::Require::Relation relation) {
  return pick(relation, {"equal", "at_most", "equal_or_one", "broadcastable"});
}

std::string labelled(std::string_view names, const std::vector<std::string>& values) {
  return "(" +
         join(values, ", ",
              [&](const std::string& value) {
                const std::string_view name = names.substr(0, names.find(','));
                names.remove_prefix(std::min(names.size(), name.size() + 2));
                return fmt::format("{}={}", name, value);
              }) +
         ")";
}

/// Small constants are told apart by their elements, large ones by their address.
std::string tensor_identity(const Tensor& tensor) {
  constexpr int64_t kMostDigested = 1 << 12;
  if (tensor.dtype() != DType::String && tensor.byte_size() <= kMostDigested) {
    return digest(tensor.bytes());
  }
  return fmt::format("{}", tensor.data());
}

/// `exact` adds what tells apart fields that print alike.
template <class T>
std::string show(const T& value, bool exact) {
  if constexpr (HasFields<const T>) {
    return std::apply(
        [&](auto&... field) { return labelled(T::kFieldNames, {show(field, exact)...}); },
        value.fields());
  } else if constexpr (std::is_enum_v<T>) {
    return enum_name(value);
  } else if constexpr (std::is_same_v<T, Tensor>) {
    return to_string(value) + (exact ? tensor_identity(value) : "");
  } else if constexpr (std::is_same_v<T, std::string>) {
    return in_quotes(value);
  } else if constexpr (Listed<const T>) {
    return fmt::format("[{}]", join(value, ",", [&](auto& item) { return show(item, exact); }));
  } else if constexpr (requires { value.get(); }) {
    return exact ? fmt::format("{}", static_cast<const void*>(value.get())) : "...";
  } else {
    return fmt::format("{}", value);
  }
}

std::string describe(const Op& op, bool exact) {
  return to_string(op.kind()) + op.visit([&](const auto& fields) { return show(fields, exact); });
}

}  // namespace

bool Window::has_whole_phases() const {
  for (int i = 0; i < rank(); ++i) {
    if (size[i] % stride[i] != 0 || dilation[i] != 1 || !proves_at_most(0, pad_before[i]) ||
        !proves_at_most(0, pad_after[i])) {
      return false;
    }
  }
  return std::ranges::max(stride) > 1;
}

Window Window::plain(const Shape& size) {
  const Shape ones(size.size(), 1);
  const Dims zeros(size.size(), 0);
  return {size, ones, ones, zeros, zeros};
}

std::string to_string(OpKind kind) {
#define CONROD_NAME(Name) #Name,
  static constexpr std::array kNames = {CONROD_OPS(CONROD_NAME)};
#undef CONROD_NAME
  return kNames.at(static_cast<size_t>(kind));
}

void Op::for_each_dim(FunctionRef<void(const Dim&)> visitor) const {
  visit([&](const auto& op) { walk<Dim>(op, visitor); });
}

Op Op::with_dims(FunctionRef<Dim(const Dim&)> change) const { return with_changed(*this, change); }

std::vector<Subgraph> Op::subgraphs() const {
  std::vector<Subgraph> found;
  visit([&](const auto& op) {
    walk<Subgraph>(op, [&](const Subgraph& graph) { found.push_back(graph); });
  });
  return found;
}

Op Op::with_subgraphs(FunctionRef<Subgraph(const Subgraph&)> change) const {
  return with_changed(*this, change);
}

std::string Op::identity() const { return describe(*this, true); }

std::string to_string(const Op& op) {
  if (const auto* map = op.as<op::Map>()) return to_string(map->fn);
  return describe(op, false);
}

}  // namespace conrod::ir
