// Which release of TensorRT the user's scripts were written for: $CONROD_TENSORRT_VERSION.
#pragma once

#include <string>

namespace conrod::tools::tensorrt {

/// As `tensorrt.__version__` spells it, such as "8.6.1".
std::string release();

/// Before release 9, a model's int64 inputs and outputs were bound as int32.
bool binds_int64_as_int32();

}  // namespace conrod::tools::tensorrt
