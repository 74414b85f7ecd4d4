#pragma once

#include <string>
#include <vector>

#include "engine/signature.h"

namespace conrod::tools {

/// The outputs that files hold, in any type and shape; the others stay empty. Each of `arguments`
/// is NAME=FILE, or a FILE alone: the only output, or an .npz of outputs by name or in order.
Data read_expected(const engine::Signature& signature, const std::vector<std::string>& arguments);

}  // namespace conrod::tools
