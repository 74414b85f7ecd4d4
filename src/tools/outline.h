#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/signature.h"

namespace conrod::tools {

/// What a model is, at a glance.
struct Outline {
  struct Entry {
    std::string name;
    std::string type;
  };

  std::string producer;
  onnx::Opsets opsets;
  std::vector<Entry> inputs;
  std::vector<Entry> outputs;
  /// The steps in front of each input that has any.
  std::map<std::string, std::string> preprocessing;
  /// How often each is used, inside subgraphs too.
  std::map<std::string, int64_t> operators;
  int64_t nodes = 0;
  int64_t weight_bytes = 0;
};

/// With the types that lowering found, or without a `signature` those that the model declares.
Outline outline(const onnx::Model& model, const engine::Signature* signature);

}  // namespace conrod::tools
