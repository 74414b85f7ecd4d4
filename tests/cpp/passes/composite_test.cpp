#include <numbers>

#include "passes/pass_fixture.h"

namespace conrod {
namespace {

namespace op = ir::op;

class Composites : public PassFixture {
 protected:
  Value times(Value value, double number) { return b.map(Fn::Mul, value, number); }
  Value erf_gate(Value value, double divisor) {
    return b.map(Fn::Add, b.map(Fn::Erf, {b.map(Fn::Div, value, divisor)}), 1);
  }
  Value tanh_gate(Value inner) {
    return b.map(Fn::Add, b.map(Fn::Tanh, {times(inner, std::sqrt(2 / std::numbers::pi))}), 1);
  }
  Value root_mean_square(Value value, const ir::Axes& axes) {
    const Value mean = b.reduce(Kind::Mean, b.map(Fn::Pow, value, 2), axes);
    return b.map(Fn::Sqrt, {b.map(Fn::Add, mean, 1e-3)});
  }

  const Value x = input({n, 4, 4});
};

TEST_F(Composites, GeluIsFoundInAnyGrouping) {
  const Value gate = erf_gate(x, std::numbers::sqrt2);
  EXPECT_EQ(optimised({times(mul(x, gate), 0.5)}), "gelu");
  EXPECT_EQ(optimised({mul(gate, times(x, 0.5))}), "gelu");
  EXPECT_EQ(optimised({mul(x, times(gate, 0.5))}), "gelu");
  EXPECT_EQ(optimised({times(mul(x, gate), 0.3)}), "gelu mul");

  const Value cubic = add(x, times(b.map(Fn::Pow, x, 3), 0.044715));
  const Value factored = mul(x, b.map(Fn::Add, mul(times(x, 0.044715), x), 1));
  EXPECT_EQ(optimised({mul(times(x, 0.5), tanh_gate(cubic))}), "gelu_tanh");
  EXPECT_EQ(optimised({mul(times(x, 0.5), tanh_gate(factored))}), "gelu_tanh");
}

TEST_F(Composites, WhatOnlyLooksLikeGeluStays) {
  EXPECT_EQ(optimised({mul(x, erf_gate(x, 1.414))}), "mul erf add mul");
  EXPECT_EQ(optimised({mul(relu(x), erf_gate(x, std::numbers::sqrt2))}).find("gelu"),
            std::string::npos);
  EXPECT_EQ(optimised({mul(x, tanh_gate(x))}), "mul tanh add mul");
}

TEST_F(Composites, NormsAreFound) {
  const Value centred = b.map(Fn::Sub, {x, b.reduce(Kind::Mean, x, {2})});
  EXPECT_EQ(optimised({b.map(Fn::Div, {centred, root_mean_square(centred, {2})})}), "Norm");
  EXPECT_EQ(optimised({b.map(Fn::Div, {centred, root_mean_square(centred, {1})})}),
            "Reduce sub Norm");
  const Value inverse = b.map(Fn::Div, {b.scalar(1, x.dtype()), root_mean_square(x, {1, 2})});
  EXPECT_EQ(optimised({mul(inverse, x)}), "Norm");
  EXPECT_EQ(optimised({mul(inverse, relu(x))}), "mul Reduce add sqrt div max mul");
}

TEST_F(Composites, SoftmaxIsFound) {
  const auto softmax = [&](int shifted_axis) {
    const Value powers =
        b.map(Fn::Exp, {b.map(Fn::Sub, {x, b.reduce(Kind::Max, x, {shifted_axis})})});
    return optimised({b.map(Fn::Div, {powers, b.reduce(Kind::Sum, powers, {1})})});
  };
  EXPECT_EQ(softmax(1), "Softmax");
  EXPECT_EQ(softmax(2), "Reduce sub Softmax");
}

class Attention : public Composites {
 protected:
  Value softmax(Value value, int axis = 2) { return b(op::Softmax{axis}, {value}); }
  Value masked(Value value, double fill) {
    return b.map(Fn::Where, {mask, value, b.scalar(fill, x.dtype())});
  }
  Value guarded(Value value) {
    return b.map(Fn::Where, {b.map(Fn::IsNan, {value}), b.scalar(0, x.dtype()), value});
  }
  std::string attend(Value weights) { return optimised({b.matmul(weights, v)}); }

  const Value k = input({n, 4, 4});
  const Value v = input({n, 4, 5});
  const Value mask = input({n, 4, 4}, DType::Bool);
  const Value scores = b.matmul(x, b.transpose_matrix(k));
};

TEST_F(Attention, TakesItsScaleFromAnywhere) {
  EXPECT_EQ(attend(softmax(b.map(Fn::Div, scores, 3))), "Attention");
  EXPECT_EQ(attend(softmax(b.matmul(times(x, 0.7), times(b.transpose_matrix(k), 0.7)))),
            "Attention");
  EXPECT_EQ(attend(softmax(times(add(input({4}), scores), 0.3))), "mul Attention");
  EXPECT_EQ(attend(softmax(add(scores, b.broadcast(b.scalar(0, x.dtype()), {n, 1, 4})))),
            "Attention");
}

TEST_F(Attention, TakesMasksThatSwallowTheScores) {
  EXPECT_EQ(attend(softmax(masked(scores, -3e38))), "where Attention");
  EXPECT_EQ(attend(softmax(masked(add(scores, k), -3e38))), "where Attention");
  EXPECT_EQ(attend(softmax(masked(scores, -1e4))), "Transpose MatMul where Softmax MatMul");
}

TEST_F(Attention, KeepsTheZerosOfAGuard) {
  EXPECT_EQ(attend(guarded(softmax(scores))), "Attention");
  EXPECT_EQ(attend(guarded(softmax(masked(scores, -3e38)))), "where Attention");
  EXPECT_EQ(attend(guarded(softmax(masked(scores, -INFINITY)))),
            "where Attention Reduce equal where");
}

TEST_F(Attention, IsFoundTransposedAndRegrouped) {
  EXPECT_EQ(optimised({b.matmul(b.transpose_matrix(v), softmax(add(scores, input({4, 1})), 1))}),
            "Reshape Attention Transpose");
  const Value heads = add(b.reshape(scores, {1, n, 4, 4}), input({1, 1, 4, 4}));
  EXPECT_EQ(attend(softmax(b.reshape(heads, {n, 4, 4}))),
            "Reshape Reshape Reshape Attention Reshape");
}

TEST_F(Attention, IsNotFoundWhereItIsSomethingElse) {
  EXPECT_EQ(attend(softmax(scores, 1)), "Transpose MatMul Softmax MatMul");
  EXPECT_EQ(attend(softmax(mul(scores, k))), "Transpose MatMul mul Softmax MatMul");
  EXPECT_EQ(optimised({b.matmul(softmax(scores), v), softmax(scores)}),
            "Transpose MatMul Softmax MatMul");
}

TEST_F(Attention, IsNotFoundWhereItsMaskWouldOverflow) {
  const auto half = [&](Value value) { return b.cast(value, DType::Float16); };
  const Value wide = b.cast(b.matmul(half(x), half(k)), DType::Float32);
  const Value output = b.matmul(half(softmax(masked(wide, -3e38))), half(v));
  EXPECT_EQ(optimised({output}).find("Attention"), std::string::npos);
}

void decompose_all(ir::Graph& graph) {
  passes::decompose(graph, [](const ir::Node&) { return false; });
}

TEST_F(Attention, IsSpelledOutForABackendThatRefusesIt) {
  const Value whole = b(op::Attention{0.5F}, {x, k, v, input({4})});
  EXPECT_EQ(changed({whole}, &decompose_all), "Transpose MatMul mul add Softmax MatMul");
}

TEST_F(Attention, IsSpelledOutWhereBatchSizesAreNotProvablyEqual) {
  const Value other = input({ir::min(n, 5), 4, 4});
  const Value whole = b(op::Attention{1}, {x, other, other});
  EXPECT_EQ(changed({whole}, &decompose_all).find("Attention"), std::string::npos);
}

TEST_F(Composites, ConvTransposeIsSpelledOutWithAnyWindow) {
  const auto spelled = [&](int64_t size, int64_t stride, int64_t dilation, int64_t before,
                           int64_t after) {
    const op::ConvTranspose op{{{size}, {stride}, {dilation}, {before}, {after}}, 2};
    return changed({b(op, {x, weights({4, 3, size})})}, &decompose_all);
  };
  EXPECT_EQ(spelled(2, 2, 1, 0, 0), "Conv Reshape Transpose Reshape");
  EXPECT_EQ(spelled(3, 1, 2, 1, 0), "Conv");
  EXPECT_EQ(spelled(4, 2, 1, 1, -1), "Reshape Pad Reshape Conv");
  EXPECT_EQ(spelled(2, 3, 1, 3, 1), "Reshape Pad Reshape Conv Slice");
}

}  // namespace
}  // namespace conrod
