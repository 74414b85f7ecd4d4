#include "passes/pass_fixture.h"

namespace conrod {
namespace {

namespace op = ir::op;
using Passes = PassFixture;

TEST_F(Passes, ViewsMergeAndCancel) {
  const Value x = input({n, 4, 6});
  EXPECT_EQ(optimised({b.reshape(b.reshape(x, {n, 24}), {n, 4, 6})}), "");
  EXPECT_EQ(optimised({b.transpose(b.transpose(x, {1, 2, 0}), {2, 0, 1})}), "");
  EXPECT_EQ(optimised({b.transpose(b.transpose(x, {1, 2, 0}), {1, 0, 2})}), "Transpose");
  EXPECT_EQ(optimised({b.slice(b.slice(x, 2, 5, 5, -1), 2, 1, 2, 2)}), "Slice");
  EXPECT_EQ(optimised({b.reshape(b.transpose(x, {0, 2, 1}), {n, 24})}), "Transpose Reshape");
}

TEST_F(Passes, ConcatenationsAreTakenApart) {
  const Value x = input({n, 4});
  const Value both = b.concat({x, input({n, 3})}, 1);
  EXPECT_EQ(optimised({b.slice(both, 1, 4, 3)}), "");
  EXPECT_EQ(optimised({b.slice(both, 1, 3, 3)}), "Concat Slice");
  EXPECT_EQ(optimised({b.concat({both, x}, 1)}), "Concat");
  EXPECT_EQ(optimised({b.concat({both, both}, 0)}), "Concat Concat");
  EXPECT_EQ(optimised({b.concat({b.slice(x, 1, 0, 1), b.slice(x, 1, 1, 3)}, 1)}), "");
  EXPECT_EQ(optimised({b.concat({b.slice(x, 1, 1, 3), b.slice(x, 1, 0, 1)}, 1)}),
            "Slice Slice Concat");
}

TEST_F(Passes, StacksAreNotMadeWhereTheyNeedNotBe) {
  const Value x = input({n, 4, 1});
  const Value stack = b.concat({x, input({n, 4, 1})}, 2);
  EXPECT_EQ(optimised({b.concat({x, x, x}, 2)}), "Broadcast");
  EXPECT_EQ(optimised({b.concat({x, x}, 1)}), "Concat");
  EXPECT_EQ(optimised({b.matmul(stack, weights({2, 1}))}), "mul mul add");
  EXPECT_EQ(optimised({b.matmul(stack, weights({2, 2}))}), "Concat MatMul");
}

TEST_F(Passes, EvenlySpacedIndicesAreASlice) {
  const Value x = input({n, 7});
  const auto gather = [&](const Shape& shape, const Shape& values) {
    return optimised({b(op::Gather{1}, {x, integers(shape, values)})});
  };
  EXPECT_EQ(gather({}, {-2}), "Slice Reshape");
  EXPECT_EQ(gather({3}, {6, 4, 2}), "Slice");
  EXPECT_EQ(gather({2}, {3, 3}), "Slice Broadcast");
  EXPECT_EQ(gather({3}, {0, 1, 3}), "Gather");
  EXPECT_EQ(gather({3}, {-1, 0, 1}), "Gather");
  EXPECT_EQ(optimised({b(op::Gather{0}, {x, b(op::Iota{n})})}), "");
}

TEST_F(Passes, AGatherThatBecameASliceStillChecksItsRange) {
  const Value x = input({n});
  EXPECT_EQ(optimised({add(x, b(op::Gather{0}, {weights({4}), b(op::Iota{n})}))}),
            "Require Slice add");
  EXPECT_THROW(reference::Interpreter().run(result, {random({5})}), Error);
}

TEST_F(Passes, NeutralOperandsGo) {
  const Value x = input({n, 4});
  const Value ones = b.broadcast(b.scalar(1, DType::Float32), {n, 4});
  EXPECT_EQ(optimised({b.map(Fn::Add, mul(ones, x), 0)}), "");
  EXPECT_EQ(optimised({mul(b.slice(x, 1, 0, 1), ones)}), "Slice Broadcast");
  EXPECT_EQ(optimised({b.map(Fn::Sub, {b.scalar(0, DType::Float32), x})}), "sub");
  EXPECT_EQ(optimised({b.map(Fn::Pow, b.map(Fn::Pow, x, 2), 0.5)}), "mul sqrt");
  EXPECT_EQ(optimised({b.map(Fn::Where, {b.scalar(0, DType::Bool), ones, x})}), "");
}

TEST_F(Passes, OnlyCastsThatLoseNothingMerge) {
  const Value x = input({n});
  const Value whole = input({n}, DType::Int8);
  EXPECT_EQ(optimised({b.cast(b.cast(x, DType::Float64), DType::Float32)}), "");
  EXPECT_EQ(optimised({b.cast(b.cast(x, DType::Float16), DType::Float32)}), "cast cast");
  EXPECT_EQ(optimised({b.cast(b.cast(whole, DType::Int64), DType::Float32)}), "cast");
  EXPECT_EQ(optimised({b.cast(b.cast(whole, DType::Float32), DType::UInt8)}), "cast cast");
  EXPECT_EQ(optimised({b.cast(b.cast(whole, DType::UInt32), DType::Int64)}), "cast cast");
}

TEST_F(Passes, DivisionStaysWhereItsLastBitCouldShow) {
  const Value x = input({n, 4});
  const Value quotient = b.map(Fn::Div, x, 49);
  EXPECT_EQ(optimised({b.matmul(quotient, weights({4, 2}))}), "mul MatMul");
  EXPECT_EQ(optimised({b.map(Fn::Floor, {b.map(Fn::Add, quotient, 1)})}), "div add floor");
  EXPECT_EQ(optimised({b.map(Fn::Floor, {b.map(Fn::Div, x, 8)})}), "mul floor");
}

class Padding : public PassFixture {
 protected:
  Value pad(Value value, double fill, int64_t amount = 1) {
    const op::Pad op{{0, 0, amount, 0}, {0, 0, 1, 1}};
    return b(op, {value, b.scalar(fill, DType::Float32)});
  }
  Value pool(op::Pool::Kind kind, Value value, int64_t size = 2) {
    return b(op::Pool{kind, ir::Window::plain({size, size}), {0, 0}}, {value});
  }

  const Value x = input({n, 2, 4, 4});
};

TEST_F(Padding, JoinsAWindowWhereThatIsExact) {
  using enum op::Pool::Kind;
  EXPECT_EQ(optimised({conv(pad(x, 0), 3, 3)}), "Conv");
  EXPECT_EQ(optimised({conv(pad(x, 1), 3, 3)}), "Pad Conv");
  EXPECT_EQ(optimised({pool(Mean, pad(x, 0))}), "Pool");
  EXPECT_EQ(optimised({pool(Max, pad(x, -INFINITY))}), "Pool");
  EXPECT_EQ(optimised({pool(Max, pad(relu(x), 0))}), "max Pool");
  EXPECT_EQ(optimised({pool(Max, pad(x, 0))}), "Pad Pool");
  EXPECT_EQ(optimised({pool(Max, pad(relu(x), 0, 2))}), "max Pad Pool");
  EXPECT_EQ(optimised({pool(Mean, x, 4)}), "Reduce");
}

TEST_F(Passes, BatchNormJoinsTheWeightsAndKeepsItsOrigins) {
  const Value x = input({n, 3, 4, 4});
  name_next("conv");
  const Value y = add(conv(x, 4), weights({4, 1, 1}));
  name_next("norm");
  const Value centred = b.map(Fn::Sub, {y, weights({4, 1, 1})});
  const Value normal = add(mul(weights({1, 4, 1, 1}), centred), weights({4, 1, 1}));
  EXPECT_EQ(optimised({normal}), "Conv add");
  const ir::Origins& origins = result.outputs[0].node->inputs[0].node->origins;
  EXPECT_EQ(join(origins, " ", [](const auto& source) { return source->name; }), "conv norm");

  EXPECT_EQ(optimised({mul(y, weights({4}))}), "Conv add mul");
  EXPECT_EQ(optimised({mul(y, weights({4, 1, 1})), y}), "Conv add mul");
  EXPECT_EQ(optimised({mul(b.matmul(x, weights({4, 4})), weights({4}))}), "MatMul");
  EXPECT_EQ(optimised({mul(b.matmul(x, weights({4, 4})), weights({4, 1}))}), "MatMul mul");
}

TEST_F(Passes, MapsMoveUpToWhatTheyCanFuseWith) {
  const Value x = input({n, 3, 4});
  const Value rows = b.matmul(b.reshape(x, {3 * n, 4}), weights({4, 4}));
  EXPECT_EQ(optimised({relu(add(add(b.reshape(rows, {n, 3, 4}), weights({4})), x))}),
            "Reshape MatMul add add max Reshape");

  const Value picture = b.transpose(conv(input({n, 2, 3, 3}), 3), {0, 2, 3, 1});
  const Value gated = mul(picture, b.map(Fn::Sigmoid, {add(picture, weights({3}))}));
  EXPECT_EQ(optimised({conv(b.transpose(gated, {0, 3, 1, 2}), 2)}), "Conv add sigmoid mul Conv");
}

TEST_F(Passes, SiblingsMergeWhenTheyEndAlike) {
  const Value x = input({n, 3, 4, 4});
  const auto tail = [&](Value y) { return b.reduce(Kind::Max, y, {1}); };
  const Value first = relu(add(conv(x, 8), weights({8, 1, 1})));
  const Value first_tail = tail(first);
  const Value second = relu(conv(x, 16));
  EXPECT_EQ(optimised({first_tail, tail(second)}), "Conv add max Slice Slice Reduce Reduce");
  EXPECT_EQ(optimised({first_tail, tail(conv(x, 8))}), "Conv add max Reduce Conv Reduce");
  EXPECT_EQ(optimised({first_tail, b.concat({second, x}, 1)}),
            "Conv add max Reduce Conv max Concat");
}

TEST_F(Passes, SubgraphsAreOptimisedToo) {
  auto branch = std::make_shared<ir::Graph>(&graph);
  ir::Builder inner(*branch);
  branch->outputs = {inner.map(Fn::Mul, inner.input({DType::Float32, {n}}), 1)};
  const op::If choice{branch, branch, {{DType::Float32, {n}}}};
  EXPECT_EQ(optimised(b.add(choice, {input({}, DType::Bool), input({n})})), "If");
  EXPECT_EQ(result.outputs[0].from<op::If>()->else_branch->nodes.size(), 1);
}

}  // namespace
}  // namespace conrod
