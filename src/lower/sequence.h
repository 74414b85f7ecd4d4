// Sequences and optionals. An optional that holds a value is that value. A sequence made in plain
// view is a Host node whose inputs are its items, so most never exist when the model runs.
#pragma once

#include <optional>
#include <string>

#include "lower/expr.h"

namespace conrod::lower {

/// Adds work for the host. `defines` are the symbols that the results' shapes bind.
Exprs host(ir::Builder& builder, std::string name, const Exprs& inputs,
           std::vector<ir::Type> results, ir::HostFunction function, const Dims& defines = {});

/// For a Host function's inputs: these fail on a value of another kind.
const Tensor& as_tensor(const Datum& datum);
const Sequence& as_sequence(const Datum& datum);

Expr sequence_of(ir::Builder& builder, const Exprs& items);
/// The items of a value that `sequence_of` made.
std::optional<Exprs> known_items(Expr value);

/// An empty optional.
Expr nothing(ir::Builder& builder);
bool is_nothing(Expr value);

}  // namespace conrod::lower
