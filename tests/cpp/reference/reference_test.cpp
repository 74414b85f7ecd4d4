#include <cmath>

#include "graph_fixture.h"

namespace conrod::reference {
namespace {

namespace op = ir::op;
using Numbers = std::vector<double>;
using Reference = GraphFixture;

template <class T>
std::vector<T> mapped(ir::Fn fn, const std::vector<T>& a, const std::vector<T>& b) {
  const Data operands = {Tensor::of({std::ssize(a)}, a), Tensor::of({std::ssize(b)}, b)};
  const auto result = std::get<Tensor>(evaluate(op::Map{fn}, operands)[0]);
  return {result.values<T>().begin(), result.values<T>().end()};
}

TEST_F(Reference, IntegersAreExactAndNeverTrap) {
  EXPECT_EQ(mapped<int64_t>(Fn::Add, {INT64_MAX - 1, INT64_MAX}, {1}),
            (Shape{INT64_MAX, INT64_MIN}));
  EXPECT_EQ(mapped<int64_t>(Fn::Div, {-7, 7, INT64_MIN}, {2, 0, -1}), (Shape{-3, 0, INT64_MIN}));
  EXPECT_EQ(mapped<int64_t>(Fn::Mod, {-7, 7, INT64_MIN}, {3, -3, -1}), (Shape{2, -2, 0}));
  EXPECT_EQ(mapped<int64_t>(Fn::Rem, {-7, 7, 7}, {3, -3, 0}), (Shape{-1, 1, 0}));
  EXPECT_EQ(mapped<int64_t>(Fn::Pow, {3, -1, 2}, {39, -3, -1}),
            (Shape{4052555153018976267, -1, 0}));
  EXPECT_EQ(mapped<uint64_t>(Fn::Max, {UINT64_MAX}, {1})[0], UINT64_MAX);
  EXPECT_EQ(mapped<uint8_t>(Fn::ShiftLeft, {255, 1}, {1, 200}), (std::vector<uint8_t>{254, 0}));
}

TEST_F(Reference, FloatsTruncateAndSaturateIntoIntegers) {
  const Tensor x = Tensor::of<float>({5}, {-2.9F, 2.9F, 1e30F, -1e30F, NAN});
  EXPECT_EQ(numbers(convert(x, DType::Int4)), (Numbers{-2, 2, 7, -8, 0}));
  EXPECT_EQ(numbers(convert(x, DType::UInt8)), (Numbers{0, 2, 255, 0, 0}));
  EXPECT_EQ(convert(x, DType::Int64).values<int64_t>()[2], INT64_MAX);
}

TEST_F(Reference, NarrowFloatsOverflowAsTheirFormatsSay) {
  const Tensor x = Tensor::of<float>({2}, {464, 465});
  EXPECT_EQ(convert(x, DType::Float8E4M3FN).bytes(), "\x7e\x7f");
  EXPECT_EQ(convert(x, DType::Float8E4M3FNUZ).bytes(), "\x80\x80");
  EXPECT_EQ(numbers(convert(x, DType::Float4E2M1)), (Numbers{6, 6}));
  EXPECT_EQ(numbers(convert(Tensor::scalar(61440.F), DType::Float8E5M2))[0], INFINITY);
}

TEST_F(Reference, CopiesBetweenAnyTwoLayouts) {
  const Shape shape = {68, 2, 70};
  const Tensor from = random(shape);
  Shape order = {0, 1, 2};
  do {
    Shape strides(3);
    int64_t stride = 1;
    for (const int64_t axis : order) strides[axis] = std::exchange(stride, stride * shape[axis]);
    const Tensor to(DType::Float32, {from.count()});
    copy_strided(DType::Float32, shape, from.data(), dense_strides(shape), to.data(), strides);
    for (int64_t i = 0; i < from.count(); ++i) {
      const int64_t at = i / 140 * strides[0] + i / 70 % 2 * strides[1] + i % 70 * strides[2];
      ASSERT_EQ(to.values<float>()[at], from.values<float>()[i]);
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Reference, MultipliesAcrossBlocks) {
  const Tensor left = random({2, 1, 5, 131}, DType::Int32);
  const Tensor right = random({3, 131, 67}, DType::Int32);
  Numbers expected(2 * 3 * 5 * 67);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    for (int64_t k = 0; k < 131; ++k) {
      expected[i] += left.values<int32_t>()[(i / (3 * 5 * 67) * 5 + i / 67 % 5) * 131 + k] *
                     right.values<int32_t>()[(i / (5 * 67) % 3 * 131 + k) * 67 + i % 67];
    }
  }
  for (const DType dtype : {DType::Int32, DType::Float32, DType::Float64}) {
    const Data result = evaluate(op::MatMul{}, {convert(left, dtype), convert(right, dtype)});
    EXPECT_EQ(numbers(result[0]), expected);
  }
}

TEST_F(Reference, EmptyReductionsGiveTheirIdentity) {
  const auto reduce = [](op::Reduce::Kind kind, DType dtype) {
    return numbers(evaluate(op::Reduce{kind, {0}}, {Tensor(dtype, {0, 1})})[0]).at(0);
  };
  EXPECT_EQ(reduce(op::Reduce::Kind::Max, DType::Float32), -INFINITY);
  EXPECT_EQ(reduce(op::Reduce::Kind::Min, DType::Int8), 127);
  EXPECT_EQ(reduce(op::Reduce::Kind::Min, DType::Bool), 1);
  EXPECT_EQ(reduce(op::Reduce::Kind::Product, DType::Int64), 1);
}

TEST_F(Reference, ABadIndexFailsInTheRunAndNotInTheBuild) {
  name_next("pick");
  graph.outputs = {b(op::Gather{0}, {weights({3}), integers({}, {3})})};
  EXPECT_EQ(failure({}),
            "node 'pick' (Test, node 1 of 1): index 3 is out of range for an axis of size 3");
}

TEST_F(Reference, FoldsConstantsUnlessTheyGrow) {
  const Value table = weights({300, 300});
  EXPECT_EQ(b.reshape(table, {90000}).constant()->data(), table.constant()->data());
  EXPECT_NE(b.map(Fn::Exp, {table}).constant(), nullptr);
  EXPECT_EQ(b.broadcast(table, {2, 300, 300}).constant(), nullptr);
  EXPECT_EQ(b.map(Fn::Add, {weights({1000, 1}), weights({1000})}).constant(), nullptr);
  EXPECT_NE(b.slice(input({4, 2}), 0, 0, 0).constant(), nullptr);
}

TEST_F(Reference, CarriesSizesThroughShapeArithmetic) {
  const Value shape = b.concat({b.sizes({n, 6}), integers({1}, {-1})}, 0);
  const Value known = b.map(Fn::Where, {b.map(Fn::Equal, shape, -1), b.size(1), shape});
  EXPECT_EQ(to_string(b.read_sizes(known)), "[n,6,1]");
  EXPECT_EQ(to_string(b.read_sizes(b.reduce(op::Reduce::Kind::Product, known, {0}))), "[6*n]");
  EXPECT_NE(b(op::Gather{0}, {known, integers({}, {-2})}).constant(), nullptr);
}

TEST_F(Reference, Int32SizesFoldUnlessTheyMayWrap) {
  const Value size = b.cast(b.size(n), DType::Int32);
  EXPECT_EQ(ir::known_sizes(b.map(Fn::Mul, size, 224 * 224 * 3)), ir::Dims{n * 150528});
  EXPECT_TRUE(ir::known_sizes(b.map(Fn::Add, b.map(Fn::Min, size, INT32_MAX), 1)));
  EXPECT_FALSE(ir::known_sizes(b.map(Fn::Mul, size, 1 << 30)));
}

TEST_F(Reference, SymbolicValuesAgreeWithPlainOnes) {
  const ir::Dims left = {n - 5, 3 - n, n, 7, n * n};
  const ir::Dims right = {2, n + 1, -3, -n - 1, n + 2};
  for (const Fn fn : {Fn::Div, Fn::Mod, Fn::Rem, Fn::Min, Fn::Equal, Fn::Less, Fn::LessEqual}) {
    const Value result = b.map(fn, {b.sizes(left), b.sizes(right)});
    ASSERT_TRUE(ir::known_sizes(result)) << to_string(fn);
    for (int64_t size = 0; size < 10; ++size) {
      const ir::Binding binding = {{"n", size}};
      const Data plain = {Tensor::of({5}, ir::evaluate(left, binding)),
                          Tensor::of({5}, ir::evaluate(right, binding))};
      EXPECT_EQ(numbers(evaluate(result.node->op, {}, binding)[0]),
                numbers(evaluate(op::Map{fn}, plain)[0]));
    }
  }
}

TEST_F(Reference, ChoosingAHugeNumberBySizeDoesNotOverflow) {
  input({n});
  graph.outputs = {
      b.map(Fn::Where, {b.map(Fn::Less, b.size(n), 9), b.size(INT64_MAX), b.size(-n)})};
  EXPECT_EQ(*std::get<Tensor>(run({random({3})})[0]).data<int64_t>(), INT64_MAX);
}

TEST_F(Reference, ALoopCarriesAndStacksEvenWithNoTrips) {
  auto body = std::make_shared<ir::Graph>(&graph);
  ir::Builder inner(*body);
  const Value trip = inner.input({DType::Int64, {}});
  inner.input({DType::Bool, {}});
  const Value sum = inner.map(Fn::Add, {inner.input({DType::Int64, {n}}), trip});
  body->outputs = {inner.map(Fn::Less, trip, 2), sum, sum};

  const Dim trips = graph.fresh_symbol();
  const op::Loop loop{body, 1, {{DType::Int64, {n}}, {DType::Int64, {trips, n}}}};
  const Value limit = input({}, DType::Int64);
  graph.outputs = b.add(loop, {limit, b.scalar(1, DType::Bool), input({n}, DType::Int64)},
                        {*trips.symbol_name()});
  const Tensor start = Tensor::of<int64_t>({2}, {10, 20});

  const Data three = run({Tensor::scalar(INT64_MAX), start});
  EXPECT_EQ(numbers(three[0]), (Numbers{13, 23}));
  EXPECT_EQ(numbers(three[1]), (Numbers{10, 20, 11, 21, 13, 23}));
  const Data none = run({Tensor::scalar<int64_t>(0), start});
  EXPECT_EQ(numbers(none[0]), (Numbers{10, 20}));
  EXPECT_EQ(std::get<Tensor>(none[1]).shape(), (Shape{0, 2}));
}

}  // namespace
}  // namespace conrod::reference
