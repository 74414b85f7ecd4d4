#include "tools/verify/plain_group.h"

#include <gtest/gtest.h>

namespace conrod {
namespace {

/// For a product of bytes whose one sum is 10,000, and becomes a float before `offset` is added.
double error_from_rounded_sum(float offset) {
  using Kind = plan::Formula::Step::Kind;
  const auto single = [](DType dtype) { return plan::Operand{dtype, {1, 1}, {0, 0}}; };
  const plan::Group group = {
      .anchor = ir::op::MatMul{},
      .inputs = {single(DType::UInt8), single(DType::Int8)},
      .anchor_inputs = 2,
      .formula = {{{Kind::Anchor, DType::Int32},
                   {Kind::Apply, DType::Float32, 0, {}, ir::Fn::Cast, {0}},
                   {Kind::Immediate, DType::Float32, 0, Tensor::scalar(offset)},
                   {Kind::Apply, DType::Float32, 0, {}, ir::Fn::Add, {1, 2}}}},
      .outputs = {single(DType::Float32)}};
  const ir::Binding binding;
  return tools::PlainGroup(group, binding,
                           {Tensor::scalar<uint8_t>(100), Tensor::scalar<int8_t>(100)},
                           {Tensor::scalar(0.F)})
      .error_from_rounded_sums();
}

TEST(PlainGroup, AllowsIntegerSumsMoreErrorOnlyWhereDigitsCancel) {
  EXPECT_NEAR(error_from_rounded_sum(0), 1e-6, 1e-7);
  EXPECT_NEAR(error_from_rounded_sum(-9990), 1e-3, 1e-4);
}

}  // namespace
}  // namespace conrod
