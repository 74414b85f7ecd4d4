#include <gmock/gmock.h>

#include <random>

#include "passes/pass_fixture.h"

namespace conrod {
namespace {

namespace op = ir::op;
using testing::HasSubstr;

class DeviceSizes : public PassFixture {
 protected:
  /// The rows of `x` whose first element is above `least`.
  Value chosen(Value x, double least) {
    const Dim count = graph.fresh_symbol();
    const Value first = b.reshape(b.slice(x, 1, 0, 1), {x.dim(0)});
    const Value flags = b.map(Fn::Less, {b.scalar(least, DType::Float32), first});
    const Value places = b.add(op::NonZero{count}, {flags}, {*count.symbol_name()})[0];
    return b(op::Gather{0}, {x, b.reshape(places, {count})});
  }

  Value padded(Value x, int64_t rows) {
    x = b.slice(x, 0, 0, min(x.dim(0), rows));
    return b(op::Pad{{0, 0}, {rows - x.dim(0), 0}}, {x, b.scalar(-7, x.dtype())});
  }

  /// One step on a matrix of three columns, whose number of rows depends on data.
  Value step(Value x, uint32_t choice) {
    const Dim rows = x.dim(0);
    const auto order = [&](const Dim& k) {
      const Value key = b.reshape(b.slice(x, 1, 1, 1), {rows});
      return b.add(op::TopK{0, k, choice / 16 % 2 == 0}, {key})[1];
    };
    switch (choice % 11) {
      case 0: return add(x, b.reduce(Kind::Sum, x, {0}));
      case 1: return mul(x, b.reduce(choice / 16 % 2 == 0 ? Kind::Min : Kind::Max, x, {0}));
      case 2: return b(op::Gather{0}, {x, order(rows)});
      case 3: return b(op::Gather{0}, {x, b.cast(order(min(rows, 4)), DType::Int32)});
      case 4: return b.concat({x, weights({2, 3}), relu(x)}, 0);
      case 5: return b.slice(x, 0, 0, ir::divide_up(rows, 2), 2);
      case 6: return b(op::Pad{{1, 0}, {2, 0}}, {x, b.scalar(3, DType::Float32)});
      case 7: return b.transpose_matrix(b(op::Softmax{0}, {b.transpose_matrix(x)}));
      case 8: return add(x, b.cast(b.size(rows * 3 / 2), DType::Float32));
      case 9: return add(x, b.reshape(b.cast(b(op::Iota{rows}), DType::Float32), {rows, 1}));
      default: {
        const Value positive = b.map(Fn::Less, {b.scalar(0, x.dtype()), b.slice(x, 1, 2, 1)});
        const Value count = b.reduce(Kind::Sum, b.cast(positive, DType::Int64), {0});
        const Dim kept = max(b.read_sizes(count)[0], 0);
        b.require(kept, op::Require::Relation::AtMost, rows, "{} is above {}");
        return b.slice(x, 0, 0, kept);
      }
    }
  }

  /// How often the host reads sizes, where the device has no kernel for NonZero.
  int64_t waits_for(const ir::Values& outputs) {
    changed(outputs, [](ir::Graph& all) { decompose(all); });
    return std::ranges::count_if(result.nodes,
                                 [](const ir::Node& node) { return !node.defines.empty(); });
  }

  static void decompose(ir::Graph& all) {
    passes::decompose(all, [](const ir::Node& node) { return !node.op.is<op::NonZero>(); });
  }
};

TEST_F(DeviceSizes, RandomChainsNeedNoHost) {
  const Value x = input({10, 3});
  for (uint32_t seed = 0; seed < 120; ++seed) {
    std::mt19937 choices(seed);
    // Every row, about half of them, and none.
    Value y = chosen(x, std::array{-9, 0, 0, 9}.at(seed % 4));
    for (int i = 0; i < 3; ++i) y = step(y, choices());
    EXPECT_EQ(waits_for({padded(y, 4 + seed % 9), b.size(y.dim(0))}), 0) << "seed " << seed;
    graph.nodes.remove_if([](const ir::Node& node) { return node.op.is<op::Require>(); });
  }
}

TEST_F(DeviceSizes, OnlyTheSizesThatTheHostNeedsAreRead) {
  const Value x = input({10, 3});
  const Value hidden = padded(chosen(x, 0), 5);
  const Value rows = chosen(x, -0.5);
  EXPECT_EQ(waits_for({hidden, rows}), 1);
  EXPECT_EQ(waits_for({hidden, padded(b.matmul(rows, weights({3, 3})), 5)}), 1);
  EXPECT_EQ(waits_for({hidden, b.reduce(Kind::Mean, rows, {0})}), 1);
  EXPECT_EQ(waits_for({hidden, b(op::Gather{0}, {rows, b.size(-1)})}), 1);
}

TEST_F(DeviceSizes, ARequirementIsStillChecked) {
  const Value rows = chosen(input({10, 3}), -9);
  b.require(rows.dim(0), op::Require::Relation::AtMost, 4, "there are {} rows, and room for {}");
  graph.outputs = {padded(rows, 4)};
  decompose(graph);
  EXPECT_THAT(outline(), HasSubstr("Check"));
  EXPECT_THAT(
      [&] {
        run({random({10, 3}, DType::Float32)});
      },
      testing::ThrowsMessage<Error>(HasSubstr("there are 10 rows, and room for 4")));
}

}  // namespace
}  // namespace conrod
