#pragma once

#include <cmath>

#include "graph_fixture.h"
#include "passes/optimise.h"

namespace conrod {

class PassFixture : public GraphFixture {
 protected:
  using Kind = ir::op::Reduce::Kind;

  /// The outline of the optimised graph, which must compute what it did before.
  std::string optimised(const ir::Values& outputs) {
    return changed(outputs, [](ir::Graph& all) { passes::optimise(all); });
  }

  /// The outline after `change`, on a copy, so that a test can go on building.
  std::string changed(const ir::Values& outputs, FunctionRef<void(ir::Graph&)> change) {
    graph.outputs = outputs;
    result = ir::specialise(graph, {}, reference::fold);
    change(result);
    for (const int64_t size : {1, 3}) expect_same_results(size);
    std::swap(graph, result);
    std::string text = outline();
    std::swap(graph, result);
    return text;
  }

  Value add(Value x, Value y) { return b.map(Fn::Add, {x, y}); }
  Value mul(Value x, Value y) { return b.map(Fn::Mul, {x, y}); }
  Value relu(Value x) { return b.map(Fn::Max, x, 0); }
  Value conv(Value x, int64_t filters, int64_t size = 1) {
    return b(ir::op::Conv{ir::Window::plain({size, size})},
             {x, weights({filters, x.dim(1).value(), size, size})});
  }

  ir::Graph result;

 private:
  void expect_same_results(int64_t size) {
    Data inputs;
    for (const Value& x : graph.inputs) {
      const Tensor numbers = random(ir::evaluate(x.shape(), {{"n", size}}), DType::Float32);
      const bool is_mask = x.dtype() == DType::Bool;
      inputs.emplace_back(reference::convert(
          is_mask ? reference::convert(numbers, DType::UInt8) : numbers, x.dtype()));
    }
    const Data before = run(inputs);
    const Data after = reference::Interpreter().run(result, inputs);
    for (size_t i = 0; i < before.size(); ++i) {
      ASSERT_EQ(to_string(std::get<Tensor>(after[i])), to_string(std::get<Tensor>(before[i])));
      const auto is_close = [](double x, double y) {
        return x == y || (std::isnan(x) && std::isnan(y)) ||
               std::abs(x - y) <= 2e-5 * std::max(1.0, std::abs(y));
      };
      EXPECT_TRUE(std::ranges::equal(numbers(after[i]), numbers(before[i]), is_close))
          << to_string(result);
    }
  }
};

}  // namespace conrod
