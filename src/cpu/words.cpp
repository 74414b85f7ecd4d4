#include "cpu/words.h"

#include <algorithm>

#include "cpu/geometry.h"
#include "cpu/requantiser.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;

constexpr int64_t kWord = 4;

/// The axes along which an input and the weights are summed, and the output's columns.
struct Roles {
  int input, weights, columns;
};

Roles roles_of(const Problem& problem) {
  if (problem.group.anchor->is<op::Conv>()) return {1, 1, 1};
  return {problem.inputs[0].rank() - 1, 0, problem.output.rank() - 1};
}

bool lies_in_words(const plan::Operand& operand, int depth) {
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const ir::Dim& stride = operand.strides[axis];
    if (axis == depth ? stride != 1 : !stride.is_multiple_of(kWord)) return false;
  }
  return true;
}

/// Dense strides with `axis` innermost.
Shape strides_along(Shape shape, int axis) {
  const int64_t length = std::exchange(shape[axis], 1);
  Shape strides = dense_strides(shape);
  for (int64_t& stride : strides) stride *= length;
  strides[axis] = 1;
  return strides;
}

/// The weights are as `as_words` leaves them.
Problem in_words(Problem problem) {
  const Roles roles = roles_of(problem);
  View& input = problem.inputs[0];
  for (int64_t& stride : input.strides) stride /= kWord;
  input.shape[roles.input] /= kWord;
  input.strides[roles.input] = 1;
  View& weights = problem.inputs[1];
  weights.shape[roles.weights] /= kWord;
  weights.strides = strides_along(weights.shape, roles.weights);
  return problem;
}

Tensor as_words(const void* first, const View& weights, int axis) {
  const Tensor words(DType::Int8, weights.shape);
  const Grid grid =
      Grid::following_output(weights.shape, {weights.strides, strides_along(weights.shape, axis)});
  grid.rows.for_runs(0, grid.rows.count(), [&](int64_t row, int64_t rows) {
    const auto at = [&](auto* data, int operand) { return data + grid.rows.offset(row, operand); };
    copy_matrix(1,
                {at(static_cast<const char*>(first), 0), grid.rows.step(0), grid.columns.step(0)},
                {at(words.data<char>(), 1), grid.rows.step(1), grid.columns.step(1)}, rows,
                grid.columns.count());
  });
  return words;
}

}  // namespace

bool multiplies_bytes(const plan::Group& group) {
  return group.anchor && group.anchor->is<op::Conv, op::MatMul>() &&
         group.inputs[0].dtype == DType::UInt8 && group.inputs[1].dtype == DType::Int8;
}

bool gains_by_bytes(const Machine& machine, const ir::Node& contraction) {
  const auto* conv = contraction.op.as<op::Conv>();
  if (!machine.dot || conv == nullptr) return machine.dot.has_value();
  const ir::Window& window = conv->window;
  const bool has_winograd =
      conv->groups == 1 && element_count(window.size) > 1 && element_count(window.stride) == 1;
  return Geometry::serves(window) && contraction.inputs[1].dim(1).is_multiple_of(kWord) &&
         (machine.dot == simd::Dot::Native || !has_winograd);
}

const simd::ProductKernels& product_kernels(const Problem& problem) {
  const Machine& machine = problem.machine;
  if (!multiplies_bytes(problem.group)) return machine.product;
  return machine.bytes->products.at(static_cast<size_t>(machine.dot.value()));
}

Recipes byte_recipes(const Problem& typical) {
  const plan::Group& group = typical.group;
  const Roles roles = roles_of(typical);
  const View& weights = typical.inputs[1];
  const bool is_conv = group.anchor->is<op::Conv>();
  if (!typical.machine.dot || (!is_conv && weights.rank() != 2) ||
      weights.shape[roles.weights] % kWord != 0 || !lies_in_words(group.inputs[0], roles.input)) {
    return {};
  }
  const Recipes in_floats = (is_conv ? conv_recipes : matmul_recipes)(in_words(typical));
  if (in_floats.empty() || !in_floats[0].pack) return {};
  const Recipe& plain = in_floats[0];
  return {{.name = plain.name + " int8",
           .bind = [bind = plain.bind](const Problem& problem) { return bind(in_words(problem)); },
           .fuses = Requantiser::accepts(group, roles.columns),
           .pack =
               [pack = plain.pack, weights, axis = roles.weights](const float* first) {
                 return pack(as_words(first, weights, axis).data<float>());
               },
           .layout = plain.layout}};
}

}  // namespace conrod::cpu
