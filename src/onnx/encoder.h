#pragma once

#include "onnx/model.h"
#include "onnx/rope.h"

namespace conrod::onnx {

struct Encoded {
  /// A ModelProto.
  Rope model;
  /// Empty if no tensor is external.
  Rope weights;
};

/// With a `location`, large tensors go into a file of that name.
Encoded encode(const Model& model, const std::string& location = "");

}  // namespace conrod::onnx
