#pragma once

#include "ir/builder.h"

namespace conrod::reference {

/// The `ir::Folder` of the whole road. It evaluates operations on constants, unless the result
/// would be far larger than they are, and carries symbolic values through operations on Sizes.
std::optional<ir::Values> fold(ir::Builder& builder, const ir::Op& op, const ir::Values& inputs,
                               const std::vector<ir::Type>& types);

}  // namespace conrod::reference
