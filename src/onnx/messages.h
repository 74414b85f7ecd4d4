#pragma once

#include "onnx/tensors.h"

namespace conrod::onnx {

/// A ModelProto, without its `files`. Nothing if it holds no graph.
std::optional<Model> read_model_message(const Storage& storage);

}  // namespace conrod::onnx
