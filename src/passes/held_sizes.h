#pragma once

#include <map>

#include "passes/rewriter.h"

namespace conrod::passes {

/// Symbols whose values are scalars on the device, and the room that is kept for sizes that speak
/// of them.
class HeldSizes {
 public:
  HeldSizes(ir::Builder& builder, const ir::Symbols& symbols) : b_(builder), symbols_(symbols) {}

  bool holds(const Dim& dim) const;
  bool holds(const Dims& dims) const;

  /// `value` is an Int64 scalar.
  void bind(const std::string& symbol, Value value) { values_[symbol] = value; }
  /// An Int64 scalar. Fails if a symbol is not bound.
  Value value_of(const Dim& dim) const;

  /// Takes note that `dim` is at most `most`.
  void bound(const Dim& dim, const Dim& most);
  /// The least known bound of a size that it holds, and any other size as it is.
  Dim room(const Dim& dim) const;
  Dims room(Dims shape) const;

  /// `x`, with `fill` wherever it lies beyond `size` along `axis`.
  Value masked(Value x, int axis, const Dim& size, Value fill) const;

 private:
  ir::Builder& b_;
  const ir::Symbols& symbols_;
  std::map<std::string, Value> values_;
  /// By a size's text.
  std::map<std::string, int64_t> bounds_;
};

}  // namespace conrod::passes
