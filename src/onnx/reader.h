#pragma once

#include <string>

#include "onnx/model.h"

namespace conrod::onnx {

/// Reads a model, and the external weights in its folder. A file of another kind is named for
/// what it is.
Model read_model(const std::string& path);

/// `name` says in errors where the files came from.
Model parse_model(Files files, const std::string& name);

/// A serialised TensorProto, as in the .pb files of ONNX's test data.
Tensor parse_tensor(const Bytes& bytes);

}  // namespace conrod::onnx
