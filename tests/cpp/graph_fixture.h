// A graph to build in a test, and ways to run and look at it.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "ir/builder.h"
#include "reference/evaluate.h"
#include "reference/fold.h"
#include "reference/interpreter.h"

namespace conrod {

// NOLINTNEXTLINE(bugprone-random-generator-seed): tests must repeat
class GraphFixture : public testing::Test {
 protected:
  using Dim = ir::Dim;
  using Fn = ir::Fn;
  using Value = ir::Value;

  /// Numbers from -2 to 2.
  Tensor random(const Shape& shape, DType dtype = DType::Float32) {
    const Tensor tensor(DType::Float32, shape);
    for (float& x : tensor.values<float>()) x = static_cast<float>(random_() % 4001) / 1000 - 2;
    return reference::convert(tensor, dtype);
  }
  Value input(const ir::Dims& shape, DType dtype = DType::Float32) {
    return b.input({dtype, shape});
  }
  Value weights(const Shape& shape) { return b.constant(random(shape)); }
  Value integers(const Shape& shape, const Shape& values) {
    return b.constant(Tensor::of(shape, values));
  }

  static std::vector<double> numbers(const Datum& datum) {
    const Tensor wide = reference::convert(std::get<Tensor>(datum), DType::Float64);
    return {wide.values<double>().begin(), wide.values<double>().end()};
  }
  Data run(const Data& inputs) const { return reference::Interpreter().run(graph, inputs); }
  /// The message with which a run fails.
  std::string failure(const Data& inputs) const {
    try {
      run(inputs);
    } catch (const Error& error) {
      return error.what();
    }
    return "it ran";
  }

  /// The operations in order, such as "Conv add max", without inputs and constants.
  std::string outline() const {
    std::vector<std::string> names;
    for (const ir::Node& node : graph.nodes) {
      if (node.op.is<ir::op::Input, ir::op::Constant>()) continue;
      names.push_back(node.op.is<ir::op::Map>() ? to_string(node.op) : to_string(node.op.kind()));
    }
    return join(names, " ");
  }

  /// Later nodes stand for a source node of this name.
  void name_next(const std::string& name) {
    b.set_origins({std::make_shared<ir::Source>(ir::Source{name, "Test", 1, 1})});
  }

  ir::Graph graph;
  ir::Builder b{graph, reference::fold};
  const Dim n = Dim::symbol("n");

 private:
  std::mt19937 random_;
};

}  // namespace conrod
