#pragma once

#include <string>

#include "onnx/model.h"

namespace conrod::onnx {

enum class Weights : uint8_t {
  /// Inside the model's file, unless that would pass protobuf's limit of 2 GB.
  Automatic,
  Inside,
  External,
};

/// The file beside a model that holds its external weights.
std::string weights_path(const std::string& model_path);

/// Writes the model whole, or leaves what was there. True if it also wrote `weights_path(path)`.
bool write_model(const Model& model, const std::string& path, Weights weights = Weights::Automatic);

/// One file's content, with the weights inside. Fails past protobuf's limit.
Bytes serialise(const Model& model);

/// An edited model with `files` that say the same as it does, as saving an engine needs. Its
/// weights are copied once, into those files, and it shares nothing with `edited`.
Model with_fresh_files(const Model& edited);

}  // namespace conrod::onnx
