// Operations on small integer tensors whose elements are symbolic sizes.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace conrod::reference {

/// The elements that `op` gives, if those of its inputs are known as sizes and it has a rule for
/// them. `result` is its type. Fails where the operation would.
std::optional<ir::Dims> evaluate_sizes(const ir::Op& op, const ir::Values& inputs,
                                       const ir::Type& result);

}  // namespace conrod::reference
