#include <gmock/gmock.h>

#include "passes/pass_fixture.h"

namespace conrod {
namespace {

namespace op = ir::op;
using testing::HasSubstr;
using testing::Not;

class Selections : public PassFixture {
 protected:
  Value select(const ir::Op& op, const ir::Values& inputs, const Dim& count) {
    return b.add(op, inputs, {*count.symbol_name()}).at(0);
  }

  Value non_zero(Value x) {
    const Dim count = graph.fresh_symbol();
    return select(op::NonZero{count}, {x}, count);
  }

  Value nms(Value boxes, Value scores, Value limit, float least_score, bool centres = false) {
    const Dim count = graph.fresh_symbol();
    return select(op::Nms{centres, count},
                  {boxes, scores, limit, b.scalar(0.1, DType::Float32),
                   b.scalar(least_score, DType::Float32)},
                  count);
  }

  void expect_spelt_out(const std::string& name, const ir::Values& outputs) {
    const auto decomposed = [&](bool runs) {
      return changed(outputs, [&](ir::Graph& all) {
        passes::decompose(all, [&](const ir::Node&) { return runs; });
      });
    };
    EXPECT_THAT(decomposed(true), HasSubstr(name));
    EXPECT_THAT(decomposed(false), Not(HasSubstr(name)));
  }
};

TEST_F(Selections, NonZeroIsSpeltOut) {
  ir::Values outputs;
  for (const ir::Dims& shape : {ir::Dims{9}, {3, 4}, {n, 5}, {2, n, 3}, {n - 1, 2}}) {
    const Value x = input(shape);
    // Every element, about half of them, and none.
    for (const Value& flags : {x, relu(x), b.map(Fn::Less, x, -5)}) {
      outputs.push_back(non_zero(flags));
    }
  }
  expect_spelt_out("NonZero", outputs);
}

TEST_F(Selections, NmsIsSpeltOut) {
  ir::Values outputs;
  for (const ir::Dims& shape : {ir::Dims{1, 1, 12}, {2, 3, 12}, {n, 2, 7}, {1, n, 7}, {1, 1, n}}) {
    const Value boxes = input({shape[0], shape[2], 4});
    const Value scores = input(shape);
    for (const Value& limit : {b.size(0), b.size(2), b.size(INT64_MAX), b.size(n)}) {
      outputs.push_back(nms(boxes, scores, limit, -1));
    }
    outputs.push_back(nms(boxes, scores, b.size(5), -1, true));
    outputs.push_back(nms(boxes, scores, b.size(5), 9));  // No score is that high.
  }
  expect_spelt_out("Nms", outputs);
}

}  // namespace
}  // namespace conrod
