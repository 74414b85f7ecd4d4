#include "graph_fixture.h"
#include "ir/flat_map.h"

namespace conrod::ir {
namespace {

using Graphs = GraphFixture;
using Numbers = std::vector<double>;

TEST_F(Graphs, TheBuilderReusesTwinsAndDropsIdleViews) {
  const Value x = input({n, 4});
  EXPECT_EQ(b.map(Fn::Add, x, 1), b.map(Fn::Add, x, 1));
  EXPECT_NE(b.map(Fn::Add, x, 1), b.map(Fn::Add, x, 2));
  EXPECT_NE(b.cast(x, DType::Int32), b.cast(x, DType::Int64));
  EXPECT_EQ(b.reshape(x, {n, 4}), x);
  EXPECT_NE(b.slice(x, 1, 3, 4, -1), x);
}

TEST_F(Graphs, SizesThatCannotBeProvedEqualAreCheckedInTheRun) {
  const Value x = input({2, 3});
  EXPECT_THROW(b.matmul(x, weights({4, 2})), Error);
  name_next("product");
  graph.outputs = {b.matmul(x, input({n, 2}))};
  EXPECT_EQ(failure({random({2, 3}), random({3, 2})}), "it ran");
  EXPECT_EQ(
      failure({random({2, 3}), random({5, 2})}),
      "node 'product' (Test, node 1 of 1): the inner sizes of a matrix product differ: 3 and 5");
}

TEST_F(Graphs, AFlatMapKeepsItsEntriesInPlaceAsItGrows) {
  const Value x = input({n});
  ValueMap<int> numbers;
  const int* first = &numbers[x];
  for (int index = 1; index < 1000; ++index) numbers[{x.node, index}] = index;
  for (int index = 0; index < 1000; ++index) EXPECT_EQ(numbers.at({x.node, index}), index);
  EXPECT_EQ(numbers.find(x), first);
  EXPECT_FALSE(numbers.contains(input({n})));
}

TEST_F(Graphs, SizesAreReadOnce) {
  const Value sizes = input({2}, DType::Int64);
  const Dims first = b.read_sizes(sizes);
  EXPECT_TRUE(b.read_sizes(sizes) == first);
  EXPECT_FALSE(b.read_sizes(sizes, {0, 9}) == first);
}

TEST_F(Graphs, ADeadNodeStaysIfItBindsALiveSymbol) {
  const Value x = input({5});
  const Dim count = graph.fresh_symbol();
  b.add(op::NonZero{count}, {x}, {*count.symbol_name()});
  b.map(Fn::Exp, {x});
  graph.outputs = {b.size(count)};
  graph.remove_dead_nodes();
  EXPECT_EQ(outline(), "NonZero Sizes");
  EXPECT_EQ(numbers(run({Tensor::of<float>({5}, {0, 1, 0, 2, 3})})[0]), Numbers{3});
}

TEST_F(Graphs, AGraphInlinedTwiceBindsItsSymbolsTwice) {
  Graph inner(&graph);
  Builder builder(inner);
  const Dim length = builder.read_sizes(builder.input({DType::Int64, {}}), {0, kMaxSize})[0];
  inner.outputs = {builder(op::Iota{length})};

  const Value first = inline_graph(b, inner, {input({}, DType::Int64)})[0];
  const Value second = inline_graph(b, inner, {input({}, DType::Int64)})[0];
  graph.outputs = {b.concat({first, second}, 0)};
  EXPECT_EQ(numbers(run({Tensor::scalar<int64_t>(2), Tensor::scalar<int64_t>(3)})[0]),
            (Numbers{0, 1, 0, 1, 2}));
  EXPECT_NE(failure({Tensor::scalar<int64_t>(2), Tensor::scalar<int64_t>(-3)}), "it ran");
}

/// A branch that takes a [n] and reshapes it.
Subgraph reshaping(const Graph& outer, const Dim& n, const Dims& shape) {
  auto branch = std::make_shared<Graph>(&outer);
  Builder builder(*branch);
  branch->outputs = {builder.reshape(builder.input({DType::Float32, {n}}), shape)};
  return branch;
}

TEST_F(Graphs, SpecialisingFoldsAnIfAndSparesTheBranchThatDoesNotFit) {
  const Value x = input({n});
  const op::If squeeze{reshaping(graph, n, {}), reshaping(graph, n, {n, 1}), {Type::opaque()}};
  graph.outputs = b.add(squeeze, {b.map(Fn::Equal, b.size(n), 1), x});
  EXPECT_EQ(std::get<Tensor>(run({random({1})})[0]).shape(), Shape{});
  EXPECT_EQ(std::get<Tensor>(run({random({3})})[0]).shape(), (Shape{3, 1}));

  graph = specialise(graph, {{"n", 3}}, reference::fold);
  EXPECT_EQ(outline(), "Reshape");
  EXPECT_EQ(to_string(graph.outputs[0].type()), "float32[3,1]");
}

}  // namespace
}  // namespace conrod::ir
