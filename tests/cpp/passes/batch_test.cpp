#include <gmock/gmock.h>

#include <random>

#include "passes/pass_fixture.h"

namespace conrod {
namespace {

namespace op = ir::op;

class Batching : public PassFixture {
 protected:
  int64_t count_of(ir::OpKind kind) const {
    return std::ranges::count(result.nodes, kind,
                              [](const ir::Node& node) { return node.op.kind(); });
  }

  Value joined(int copies, int axis, FunctionRef<Value(int)> make) {
    ir::Values parts;
    for (int i = 0; i < copies; ++i) parts.push_back(make(i));
    return b.concat(parts, axis);
  }

  /// The numbers of the boxes that stay, of which there are at most 5.
  Value kept(Value boxes, Value scores) {
    const Dim count = graph.fresh_symbol({0, 5});
    const Value rows = b.add(op::Nms{false, count},
                             {boxes, b.reshape(scores, {1, 1, boxes.dim(1)}), b.size(5),
                              b.scalar(0.1, DType::Float32), b.scalar(0.5, DType::Float32)},
                             {*count.symbol_name()})[0];
    return b.reshape(b.slice(rows, 1, 2, 1), {count});
  }

  Value padded(Value x, int64_t rows) {
    ir::Dims rest = x.shape();
    rest[0] = rows - rest[0];
    return b.concat({x, b.broadcast(b.scalar(-7, x.dtype()), rest)}, 0);
  }

  /// One step on a matrix, which `choice` picks alike for each copy.
  Value step(Value x, uint32_t choice, int copy) {
    const int axis = static_cast<int>(choice / 16 % 2);
    const auto order = [&] { return b.add(op::TopK{axis, x.dim(axis)}, {x})[1]; };
    switch (choice % 12) {
      case 0: return b.map(Fn::Add, x, copy + 1);
      case 1: return mul(x, b.reduce(Kind::Max, x, {axis}));
      case 2: return b.transpose_matrix(x);
      case 3: return b.concat({x, relu(x)}, axis);
      case 4: return b.add(op::TopK{axis, 2}, {x})[0];
      case 5: return b(op::Softmax{axis}, {x});
      case 6: return b(op::Pad{{1, 0}, {0, 2}}, {x, b.scalar(3, DType::Float32)});
      case 7: return b(op::Accumulate{axis}, {b.slice(x, axis, x.dim(axis) - 1, 2, -1)});
      case 8:
        return b(op::Gather{axis}, {x, b.constant(Tensor::of<int64_t>({4}, {1, 0, -1, copy % 2}))});
      case 9: return b(op::Gather{0}, {b.reshape(x, {ir::product(x.shape())}), order()});
      case 10: return b(op::Gather{0}, {b.cast(b(op::Iota{99}), DType::Float32), order()});
      default: return add(x, b.broadcast(b.slice(x, axis, 1, 1), x.shape()));
    }
  }
};

TEST_F(Batching, RandomChainsKeepTheirResults) {
  const Value x = input({4, 24});
  int batched = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    const Value y = joined(4, static_cast<int>(seed % 2), [&](int copy) {
      std::mt19937 choices(seed);
      Value part = b.slice(x, 1, seed % 3 == 0 ? copy * 7 % 20 : copy * 3, 3);
      for (int i = 0; i < 4; ++i) part = step(part, choices(), copy);
      return b(op::Norm{{1}, 1}, {part});
    });
    optimised({y});
    batched += count_of(ir::OpKind::Norm) == 1 ? 1 : 0;
  }
  EXPECT_GT(batched, 45);
}

TEST_F(Batching, ClassesAreSuppressedTogether) {
  const Value boxes = input({1, 12, 4});
  const Value scores = input({12, 6});
  for (const int64_t rows : {5, 8}) {
    ir::Values corners;
    ir::Values counts;
    const Value best = joined(6, 0, [&](int label) {
      const Value column = b.reshape(b.slice(scores, 1, label, 1), {12});
      const Value numbers = kept(boxes, column);
      corners.push_back(padded(b(op::Gather{0}, {b.reshape(boxes, {12, 4}), numbers}), rows));
      counts.push_back(b.sizes(numbers.shape()));
      return padded(relu(b(op::Gather{0}, {column, numbers})), rows);
    });
    optimised({best, b.concat(corners, 0), b.concat(counts, 0)});
    EXPECT_EQ(count_of(ir::OpKind::Nms), 0);
    EXPECT_EQ(count_of(ir::OpKind::Suppress), 1) << to_string(result);
  }
}

TEST_F(Batching, ImagesAreSuppressedTogether) {
  const Value boxes = input({4, 12, 4});
  const Value scores = input({4, 12});
  optimised({joined(4, 0, [&](int image) {
    return padded(kept(b.slice(boxes, 0, image, 1), b.slice(scores, 0, image, 1)), 5);
  })});
  EXPECT_EQ(count_of(ir::OpKind::Suppress), 1) << to_string(result);
}

TEST_F(Batching, ACountThatShowsStaysASize) {
  const Value numbers = kept(input({1, 12, 4}), input({12}));
  for (const Value& other : {numbers, b.reduce(Kind::Sum, numbers, {0})}) {
    optimised({padded(numbers, 5), other});
    EXPECT_EQ(count_of(ir::OpKind::Nms), 1);
  }
}

TEST_F(Batching, WorkThatIsAlsoWantedAloneIsLeft) {
  const Value x = input({n, 8});
  const auto part = [&](int copy) { return b(op::Softmax{1}, {b.slice(x, 1, 2 * copy, 2)}); };
  optimised({joined(4, 1, part)});
  EXPECT_EQ(count_of(ir::OpKind::Softmax), 1);
  optimised({joined(4, 1, part), part(2)});
  EXPECT_EQ(count_of(ir::OpKind::Softmax), 4);
}

}  // namespace
}  // namespace conrod
