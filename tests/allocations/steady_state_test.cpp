// A run on the CPU that repeats the last allocates nothing but its outputs.
#include <gtest/gtest.h>

#include <list>
#include <numeric>

#include "conrod/conrod.h"
#include "counter.h"
#include "onnx/writer.h"

namespace conrod {
namespace {

using Names = std::vector<std::string>;
using Floats = std::vector<float>;

onnx::Node node(const std::string& output, const std::string& type, Names inputs,
                onnx::Attributes attributes = {}) {
  return {.op_type = type,
          .inputs = std::move(inputs),
          .outputs = {output},
          .attributes = std::move(attributes)};
}

onnx::Attribute subgraph(const Names& inputs, std::vector<onnx::Node> nodes, const Names& outputs) {
  onnx::Graph graph = {.nodes = std::move(nodes)};
  for (const std::string& name : inputs) graph.inputs.push_back({name});
  for (const std::string& name : outputs) graph.outputs.push_back({name});
  return {std::make_shared<const onnx::Graph>(std::move(graph))};
}

Tensor filled(const Shape& shape, float value) {
  return Tensor::of(shape, Floats(element_count(shape), value));
}

/// A model, and a context of the C API that runs it.
class SteadyState : public testing::Test {
 protected:
  void TearDown() override { conrod_context_free(context); }

  /// A size of -1 is free, under a name too long to lie inside a string.
  void declare(const std::string& name, const Shape& shape, DType dtype = DType::Float32) {
    std::vector<onnx::Dimension> dims;
    for (const int64_t size : shape) {
      const std::string symbol = name + "_has_a_free_size_" + std::to_string(dims.size());
      dims.push_back(size < 0 ? onnx::Dimension{.name = symbol} : onnx::Dimension{size});
    }
    graph.inputs.push_back({name, {.dtype = dtype, .shape = dims}});
  }
  void weight(const std::string& name, Tensor value) {
    graph.initializers.push_back({name, std::move(value)});
  }

  void build(const Names& outputs) {
    for (const std::string& name : outputs) graph.outputs.push_back({name});
    const Bytes file = onnx::serialise({.ir_version = 10, .opsets = {{"", 21}}, .graph = graph});
    const conrod_options options = {.size = sizeof options, .device = "cpu", .threads = 2};
    conrod_engine* engine = nullptr;
    expect_ok(conrod_engine_build_from_memory(file.data(), file.size(), &options, &engine));
    expect_ok(conrod_context_create(engine, &context));
    conrod_engine_free(engine);
  }

  void feed(const char* name, const Tensor& tensor) {
    const conrod_tensor view = lend(tensor);
    expect_ok(conrod_context_set_input(context, name, &view));
  }
  void receive(const char* name, const Tensor& tensor) {
    const conrod_tensor view = lend(tensor);
    expect_ok(conrod_context_set_output(context, name, &view));
  }
  Floats output(const char* name) const {
    conrod_tensor view = {.size = sizeof view};
    expect_ok(conrod_context_get_output(context, name, &view));
    const auto* first = static_cast<const float*>(view.data);
    return {first, first + conrod_count(&view)};
  }

  int64_t allocations_of_a_run() const {
    const int64_t before = allocations_so_far();
    const conrod_status status = conrod_context_run(context);
    const int64_t count = allocations_so_far() - before;
    expect_ok(status);
    return count;
  }
  /// The first run may enlarge the arena, after which the second finds its addresses anew.
  int64_t allocations_of_the_third_run() const {
    allocations_of_a_run();
    allocations_of_a_run();
    return allocations_of_a_run();
  }

  static void expect_ok(conrod_status status) {
    EXPECT_EQ(status, CONROD_OK) << conrod_last_error();
  }

  /// Pictures to ten scores, through `depth` convolutions and a product.
  void build_classifier(const Shape& shape, int depth = 2) {
    declare("x", shape);
    weight("first", filled({16, 3, 3, 3}, 0.1F));
    weight("filter", filled({16, 16, 3, 3}, 0.01F));
    weight("classes", filled({16, 10}, 0.01F));
    graph.nodes = {node("v0", "Conv", {"x", "first"})};
    std::string last = "v0";
    for (int layer = 1; layer < depth; ++layer) {
      const std::string next = "v" + std::to_string(layer);
      graph.nodes.push_back(node(next + "c", "Conv", {last, "filter"}));
      graph.nodes.push_back(node(next, "Relu", {next + "c"}));
      last = next;
    }
    graph.nodes.push_back(node("mean", "GlobalAveragePool", {last}));
    graph.nodes.push_back(node("flat", "Flatten", {"mean"}));
    graph.nodes.push_back(node("scores", "MatMul", {"flat", "classes"}));
    graph.nodes.push_back(node("y", "Softmax", {"scores"}));
    build({"y"});
  }

  onnx::Graph graph;
  conrod_context* context = nullptr;

 private:
  conrod_tensor lend(const Tensor& tensor) {
    const Tensor& kept = lent_.emplace_back(tensor);
    return {sizeof(conrod_tensor), static_cast<int32_t>(kept.dtype()),
            CONROD_HOST,           kept.shape().size(),
            kept.shape().data(),   kept.data()};
  }

  std::list<Tensor> lent_;
};

TEST_F(SteadyState, FixedSizesAllocateNothing) {
  build_classifier({1, 3, 32, 32});
  feed("x", filled({1, 3, 32, 32}, 1));
  receive("y", filled({1, 10}, 0));
  EXPECT_GT(allocations_of_a_run(), 0);  // so the library's allocations are seen
  EXPECT_EQ(allocations_of_a_run(), 0);
  EXPECT_NEAR(output("y")[9], 0.1, 1e-6);
}

TEST_F(SteadyState, FreeSizesAllocateNothingWhileTheyStay) {
  build_classifier({-1, 3, -1, -1});
  for (const int64_t batch : {1, 3, 2}) {
    feed("x", filled({batch, 3, 20 + batch, 30}, 1));
    receive("y", filled({batch, 10}, 0));
    EXPECT_EQ(allocations_of_the_third_run(), 0);
    EXPECT_NEAR(output("y").back(), 0.1, 1e-6);
  }
}

TEST_F(SteadyState, LimitsAndUnalignedBuffersAllocateNothing) {
  build_classifier({1, 3, 8, 8});
  const auto shifted = [](const Shape& shape) {
    const Tensor room = filled({element_count(shape) + 1}, 1);
    return Tensor(DType::Float32, shape, room.data<float>() + 1, room.owner());
  };
  feed("x", shifted({1, 3, 8, 8}));
  receive("y", shifted({1, 10}));
  expect_ok(conrod_context_set_timeout(context, 1000));
  expect_ok(conrod_context_set_cancel(
      context, [](void*) { return 0; }, nullptr));
  EXPECT_EQ(allocations_of_the_third_run(), 0);
  EXPECT_NEAR(output("y")[9], 0.1, 1e-6);
}

TEST_F(SteadyState, WithoutABufferOnlyTheOutputIsAllocated) {
  build_classifier({-1, 3, 32, 32}, 8);
  feed("x", filled({2, 3, 32, 32}, 1));
  EXPECT_LE(allocations_of_the_third_run(), 2);  // its shape and its owner
}

TEST_F(SteadyState, ArithmeticOnSizesIsRememberedWhileTheyStay) {
  declare("x", {-1});
  weight("half", Tensor::scalar(0.5F));
  weight("zero", Tensor::of<int64_t>({1}, {0}));
  graph.nodes = {node("size", "Shape", {"x"}),
                 node("real", "Cast", {"size"}, {{"to", {int64_t{CONROD_FLOAT32}}}}),
                 node("halved", "Mul", {"real", "half"}),
                 node("end", "Cast", {"halved"}, {{"to", {int64_t{CONROD_INT64}}}}),
                 node("front", "Slice", {"x", "zero", "end"}),
                 node("y", "Neg", {"front"})};
  build({"y"});
  for (const int64_t size : {8, 5, 8}) {
    feed("x", filled({size}, 3));
    receive("y", filled({size / 2}, 0));
    EXPECT_EQ(allocations_of_the_third_run(), 0);
    EXPECT_EQ(output("y"), Floats(size / 2, -3));
  }
}

TEST_F(SteadyState, BranchesAllocateNothing) {
  declare("x", {-1});
  weight("zero", Tensor::scalar(0.F));
  graph.nodes = {node("sum", "ReduceSum", {"x"}), node("positive", "Greater", {"sum", "zero"}),
                 node("y", "If", {"positive"},
                      {{"then_branch", subgraph({}, {node("a", "Add", {"x", "x"})}, {"a"})},
                       {"else_branch", subgraph({}, {node("b", "Mul", {"x", "x"})}, {"b"})}})};
  build({"y"});
  receive("y", filled({4}, 0));
  for (const float x : {3.F, -3.F}) {
    feed("x", filled({4}, x));
    EXPECT_EQ(allocations_of_the_third_run(), 0);
    EXPECT_EQ(output("y"), Floats(4, x > 0 ? 6 : 9));
  }
}

TEST_F(SteadyState, LoopsAllocateNothing) {
  declare("x", {1});
  declare("trips", {}, DType::Int64);
  weight("one", Tensor::scalar(1.F));
  const onnx::Attribute body = subgraph(
      {"trip", "going", "v"}, {node("on", "Identity", {"going"}), node("w", "Add", {"v", "one"})},
      {"on", "w", "v"});
  graph.nodes = {node("last", "Loop", {"trips", "", "x"}, {{"body", body}})};
  graph.nodes[0].outputs.emplace_back("each");
  build({"last", "each"});
  feed("x", filled({1}, 0));
  receive("last", filled({1}, 0));
  for (const int64_t trips : {1000, 0, 5}) {
    feed("trips", Tensor::scalar(trips));
    receive("each", filled({trips, 1}, -1));
    EXPECT_EQ(allocations_of_the_third_run(), 0);
    Floats counted(trips);
    std::iota(counted.begin(), counted.end(), 0);
    EXPECT_EQ(output("each"), counted);
    EXPECT_EQ(output("last"), Floats(1, static_cast<float>(trips)));
  }
}

// As a detector ends: the scores above a threshold, sorted, and cut to a size that depends on them.
TEST_F(SteadyState, SizesThatDependOnDataAllocateNothingWhileTheyStay) {
  const auto to = [](int64_t dtype) { return onnx::Attributes{{"to", {dtype}}}; };
  declare("scores", {6});
  weight("threshold", Tensor::scalar(0.5F));
  weight("zero", Tensor::of<int64_t>({1}, {0}));
  weight("limit", Tensor::of<float>({1}, {3}));
  weight("two", Tensor::scalar<int32_t>(2));
  onnx::Node ranking = node("ranked", "TopK", {"kept", "count"});
  ranking.outputs.emplace_back("order");
  graph.nodes = {node("above", "Greater", {"scores", "threshold"}),
                 node("found", "NonZero", {"above"}),
                 node("places", "Squeeze", {"found", "zero"}),
                 node("kept", "Gather", {"scores", "places"}),
                 node("count", "Shape", {"kept"}),
                 ranking,
                 node("real", "Cast", {"count"}, to(CONROD_FLOAT32)),
                 node("fewer", "Min", {"real", "limit"}),
                 node("end", "Cast", {"fewer"}, to(CONROD_INT64)),
                 node("best", "Slice", {"ranked", "zero", "end"}),
                 node("narrow", "Cast", {"order"}, to(CONROD_INT32)),
                 node("odd", "Mod", {"narrow", "two"}),
                 node("odds", "ReduceSum", {"odd"}),
                 node("shift", "Cast", {"odds"}, to(CONROD_FLOAT32)),
                 node("y", "Add", {"best", "shift"})};
  build({"y"});
  const std::vector<std::pair<Floats, Floats>> cases = {
      {{1, 0, 4, 2, 0, 3}, {6, 5, 4}}, {{0, 0, 0, 0, 0, 0}, {}}, {{0, 7, 0, 0, 9, 0}, {10, 8}}};
  for (const auto& [scores, expected] : cases) {
    feed("scores", Tensor::of({6}, scores));
    receive("y", filled({std::ssize(expected)}, 0));
    EXPECT_EQ(allocations_of_the_third_run(), 0);
    EXPECT_EQ(output("y"), expected);
  }
}

// The counts alternate, so the host's arithmetic on them cannot be remembered.
TEST_F(SteadyState, HostArithmeticOnCountsThatAlternateAllocatesNothing) {
  const auto to = [](int64_t dtype) { return onnx::Attributes{{"to", {dtype}}}; };
  const auto list = [](const Shape& values) { return Tensor::of({std::ssize(values)}, values); };
  declare("mask", {4});
  declare("x", {8, 16});
  weight("factors", Tensor::of<float>({2, 1}, {1.5F, 2.5F}));
  weight("zeros", list({0, 0}));
  weight("flat", list({-1}));
  weight("wide", list({3, 2, 2}));
  weight("from", list({5}));
  weight("until", list({12}));
  weight("picks", list({0, -1}));
  // With a count of n, `each` repeats 1.5, 1.5 n, 2.5, 2.5 n, and `ends` is 1.5 n, 2.5 n.
  graph.nodes = {node("found", "NonZero", {"mask"}),
                 node("size", "Shape", {"found"}),
                 node("real", "Cast", {"size"}, to(CONROD_FLOAT32)),
                 node("scaled", "Mul", {"real", "factors"}),
                 node("copies", "Expand", {"scaled", "wide"}),
                 node("each", "Reshape", {"copies", "flat"}),
                 node("tail", "Slice", {"each", "from", "until"}),
                 node("joined", "Concat", {"tail", "each"}, {{"axis", {int64_t{0}}}}),
                 node("picked", "Gather", {"joined", "picks"}),
                 node("ends", "Cast", {"picked"}, to(CONROD_INT64)),
                 node("y", "Slice", {"x", "zeros", "ends"})};
  build({"y"});
  feed("x", filled({8, 16}, 5));
  for (int round = 0; round < 4; ++round) {
    for (const int count : {2, 4}) {
      feed("mask", Tensor::of<float>({4}, {1, 1, count - 2.F, count - 2.F}));
      receive("y", filled({count * 3 / 2, count * 5 / 2}, 0));
      EXPECT_TRUE(allocations_of_a_run() == 0 || round < 3);
      EXPECT_EQ(output("y"), Floats(count * count * 15 / 4, 5));
    }
  }
}

TEST_F(SteadyState, AFailedRunLeavesNothingBehind) {
  declare("x", {4});
  declare("places", {2}, DType::Int64);
  graph.nodes = {node("y", "Gather", {"x", "places"})};
  build({"y"});
  feed("x", Tensor::of<float>({4}, {1, 2, 3, 4}));
  receive("y", filled({2}, 0));
  feed("places", Tensor::of<int64_t>({2}, {0, 4}));
  EXPECT_EQ(conrod_context_run(context), CONROD_FAILED);
  feed("places", Tensor::of<int64_t>({2}, {3, 0}));
  EXPECT_EQ(allocations_of_the_third_run(), 0);
  EXPECT_EQ(output("y"), Floats({4, 1}));
}

}  // namespace
}  // namespace conrod
