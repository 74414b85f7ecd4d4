// An ONNX model to write in a test, and engines of it on the narrow backend.
#pragma once

#include <gmock/gmock.h>

#include <random>

#include "accuracy/narrow_backend.h"
#include "onnx/writer.h"
#include "tools/precision/guided.h"
#include "tools/verify/verify.h"

namespace conrod {

/// Each node has the name of its result. The input is "x", and the last node gives the output.
// NOLINTNEXTLINE(bugprone-random-generator-seed): tests must repeat
class ModelFixture : public testing::Test {
 protected:
  static constexpr int64_t kWidth = 16;

  /// Numbers from `-size` to `size`.
  Tensor random(const Shape& shape, float size = 1) {
    Tensor tensor(DType::Float32, shape);
    for (float& x : tensor.values<float>())
      x = (static_cast<float>(random_() % 20001) / 10000 - 1) * size;
    return tensor;
  }

  std::string weight(Tensor value) {
    graph.initializers.push_back({fmt::format("w{}", graph.initializers.size()), std::move(value)});
    return graph.initializers.back().name;
  }
  std::string node(const std::string& name, const std::string& type,
                   std::vector<std::string> inputs, onnx::Attributes attributes = {}) {
    graph.nodes.push_back({.name = name,
                           .op_type = type,
                           .inputs = std::move(inputs),
                           .outputs = {name},
                           .attributes = std::move(attributes)});
    return name;
  }
  /// A product that multiplies magnitudes by about `gain`.
  std::string layer(const std::string& name, const std::string& x, float gain = 1) {
    return node(name, "MatMul", {x, weight(random({kWidth, kWidth}, gain * 0.43F))});
  }

  engine::Imported imported() const {
    onnx::Model model = {.ir_version = 10, .opsets = {{"", 21}}, .graph = graph};
    model.graph.inputs = {{"x", {.dtype = DType::Float32, .shape = {{{.name = "n"}, {kWidth}}}}}};
    model.graph.outputs = {{graph.nodes.back().name}};
    return engine::import_model(onnx::with_fresh_files(model));
  }
  engine::Engine build(const engine::Choices& choices, const Faults& faults = {}) const {
    return {imported(), choices, on_narrow_backend(faults)};
  }
  engine::Engine build_within(const std::string& precision, double tolerance) const {
    return tools::build_engine(imported(), {precision}, on_narrow_backend(), {samples, tolerance});
  }

  /// For example "overflow at big", or "ok".
  std::string verdict(const engine::Engine& engine,
                      const tools::VerifyOptions& options = {}) const {
    const tools::Verification found = tools::verify(engine, samples, options);
    EXPECT_EQ(found.ok, !found.fault);
    if (!found.fault) return "ok";
    return to_string(found.fault->cause) +
           (found.fault->node ? " at " + found.fault->node->name : "");
  }

  static std::vector<std::string> pinned(const engine::Engine& engine) {
    std::vector<std::string> names;
    for (const engine::Pin& pin : engine.choices().pins) names.push_back(pin.pattern);
    return names;
  }

  std::mt19937 random_;  // NOLINT(bugprone-random-generator-seed)
  onnx::Graph graph;
  Data inputs = {random({8, kWidth})};
  tools::SampleSet samples = tools::SampleSet::of(inputs);
};

}  // namespace conrod
