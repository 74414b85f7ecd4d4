#pragma once

#include "ir/graph.h"

namespace conrod::reference {

/// What folding an operation on constants takes: the bytes that it creates or, if that is more, as
/// many as could be written in its time. An estimate, which errs upwards.
double fold_cost(const ir::Op& op, const ir::Values& inputs, const std::vector<ir::Type>& types);

}  // namespace conrod::reference
