#include "tools/preprocess/preprocess.h"

#include "base/error.h"

namespace conrod::tools {

onnx::Model with_preprocessing(onnx::Model model, const std::vector<std::string>& settings) {
  CONROD_CHECK(settings.empty(), "preprocessing is not available");
  return model;
}

}  // namespace conrod::tools
