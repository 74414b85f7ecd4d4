#pragma once

#include <memory>
#include <string>

#include "engine/signature.h"
#include "ir/graph.h"
#include "onnx/model.h"

namespace conrod::engine {

/// A model that Conrod can run, before any slow work: the moment to hold inputs against it.
struct Imported {
  std::shared_ptr<const onnx::Model> model;
  Signature signature;
  ir::Graph graph;
};

/// Fails, listing every node that cannot be had, unless the model imports whole.
Imported import_model(onnx::Model model);

/// The same for a model that was imported before, so without its notes.
Imported import_again(std::shared_ptr<const onnx::Model> model);

/// `onnx::read_model`, which also knows an engine file for what it is.
onnx::Model read_model(const std::string& path);

}  // namespace conrod::engine
