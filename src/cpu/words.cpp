#include "cpu/words.h"

#include <algorithm>

#include "cpu/geometry.h"
#include "cpu/requantiser.h"
#include "cpu/tiles.h"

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
  return {problem.inputs[0].rank() - 1, problem.inputs[1].rank() - 2, problem.output.rank() - 1};
}

bool lies_in_words(const plan::Operand& operand, int depth, int64_t per_word) {
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const ir::Dim& stride = operand.strides[axis];
    if (axis == depth ? stride != 1 : !stride.is_multiple_of(per_word)) return false;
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

/// The weights are as `words_of` leaves them, with `per_word` of them to a word.
Problem with_weights_in_words(Problem problem, int64_t per_word) {
  const int axis = roles_of(problem).weights;
  View& weights = problem.inputs[1];
  weights.shape[axis] =
      padded_words(product_kernels(problem), ceil_div(weights.shape[axis], per_word));
  weights.strides = strides_along(weights.shape, axis);
  return problem;
}

void put_input_in_words(Problem& problem, int64_t per_word) {
  const int axis = roles_of(problem).input;
  View& input = problem.inputs[0];
  for (int64_t& stride : input.strides) stride /= per_word;
  input.shape[axis] /= per_word;
  input.strides[axis] = 1;
}

Problem of_bytes(Problem problem) {
  put_input_in_words(problem, kWord);
  return with_weights_in_words(problem, kWord);
}

Problem of_halves(Problem problem) {
  problem.halves = problem.machine.halves;
  if (problem.inputs[0].dtype == DType::BFloat16) put_input_in_words(problem, 2);
  return with_weights_in_words(problem, 2);
}

/// A copy of the weights in which `axis` is innermost.
Tensor along_sum(const void* first, const View& weights, int axis) {
  Tensor copy(weights.dtype, weights.shape);
  const int64_t size = size_of(weights.dtype);
  const Grid grid =
      Grid::following_output(weights.shape, {weights.strides, strides_along(weights.shape, axis)});
  grid.rows.for_runs(0, grid.rows.count(), [&](int64_t row, int64_t rows) {
    const auto at = [&](auto* data, int operand) {
      return data + grid.rows.offset(row, operand) * size;
    };
    copy_matrix(size,
                {at(static_cast<const char*>(first), 0), grid.rows.step(0), grid.columns.step(0)},
                {at(copy.data<char>(), 1), grid.rows.step(1), grid.columns.step(1)}, rows,
                grid.columns.count());
  });
  return copy;
}

/// The weights in rows of `words` words along `axis`, with zeros at their ends.
Tensor words_of(const void* first, const View& weights, int axis, int64_t words,
                const simd::HalfKernels* halves) {
  const Tensor copy = along_sum(first, weights, axis);
  const int64_t length = weights.shape[axis];
  const int64_t rows = copy.count() / length;
  Tensor padded(DType::Float32, {rows, words});
  auto* const out = padded.data<float>();
  if (halves != nullptr) {
    halves->narrow({copy.data<float>(), length, rows, length, out, words, words});
  } else {
    std::fill_n(out, padded.count(), 0.F);
    copy_matrix(1, {copy.data(), length, 1}, {out, words * kWord, 1}, rows, length);
  }
  return padded;
}

/// The recipe for floats, for the problem that `in_words` makes of each.
Recipes word_recipes(const Problem& typical, Problem (*in_words)(Problem), const char* type) {
  const bool is_conv = typical.group.anchor->is<op::Conv>();
  const Problem worded = in_words(typical);
  Recipes recipes = (is_conv ? conv_recipes : matmul_recipes)(worded);
  if (recipes.empty() || !recipes[0].pack) return {};
  Recipe& recipe = recipes[0];
  const int axis = roles_of(typical).weights;
  recipe.name += type;
  recipe.bind = [=, bind = recipe.bind](const Problem& problem) { return bind(in_words(problem)); };
  if (is_conv) {
    recipe.bind_with_depthwise = [=, bind = recipe.bind_with_depthwise](const Problem& problem,
                                                                        const Problem& depthwise) {
      return bind(in_words(problem), depthwise);
    };
  }
  recipe.pack = [axis, pack = recipe.pack, weights = typical.inputs[1],
                 words = worded.inputs[1].shape[axis], halves = worded.halves](const float* first) {
    return pack(words_of(first, weights, axis, words, halves).data<float>());
  };
  return recipes;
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
         (machine.dot != simd::Dot::Widening || !has_winograd);
}

std::vector<bool> operands_fit_for_halves(const Machine& machine, const plan::Group& group) {
  if (machine.halves == nullptr || machine.tiles == nullptr || !group.anchor ||
      !group.anchor->is<op::Conv, op::MatMul>() || group.inputs[1].dtype != DType::Float32 ||
      group.formula.steps.back().dtype != DType::Float32 ||
      std::ranges::count(group.formula.steps, DType::BFloat16, &plan::Formula::Step::dtype) > 0) {
    return {};
  }
  const auto* conv = group.anchored<op::Conv>();
  const auto fits = [&](const plan::Operand& operand) {
    const int axis = conv != nullptr ? 1 : operand.rank() - 1;
    return operand.shape[axis].is_multiple_of(2 * (conv != nullptr ? conv->groups : 1)) &&
           operand.alignment >= 2 * size_of(operand.dtype) && lies_in_words(operand, axis, 2);
  };
  std::vector<bool> fit;
  std::ranges::transform(group.inputs, std::back_inserter(fit), fits);
  fit[1] = false;
  fit.push_back(fits(group.output()));
  return fit;
}

bool takes_halves(const Machine& machine, const plan::Group& group) {
  const std::vector<bool> fit = operands_fit_for_halves(machine, group);
  bool any = false;
  for (size_t i = 0; i < fit.size(); ++i) {
    const DType stored = (i < group.inputs.size() ? group.inputs[i] : group.output()).dtype;
    if (stored == DType::BFloat16 && !fit[i]) return false;
    any |= stored == DType::BFloat16;
  }
  return any;
}

const simd::ProductKernels& product_kernels(const Problem& problem) {
  const Machine& machine = problem.machine;
  if (problem.halves != nullptr) {
    return machine.tiles != nullptr ? machine.tiles->halves : problem.halves->product;
  }
  if (!multiplies_bytes(problem.group)) return machine.product;
  if (machine.tiles != nullptr) return machine.tiles->bytes;
  return machine.bytes->products.at(static_cast<size_t>(machine.dot.value()));
}

Recipes byte_recipes(const Problem& typical) {
  const Roles roles = roles_of(typical);
  if (!typical.machine.dot || typical.inputs[1].shape[roles.weights] % kWord != 0 ||
      !lies_in_words(typical.group.inputs[0], roles.input, kWord)) {
    return {};
  }
  Recipes recipes = word_recipes(typical, of_bytes, " int8");
  for (Recipe& recipe : recipes) recipe.fuses = Requantiser::accepts(typical.group, roles.columns);
  return recipes;
}

Recipes half_recipes(const Problem& typical) {
  const Roles roles = roles_of(typical);
  const bool readable =
      typical.group.anchor->is<op::Conv>() || typical.group.inputs[0].strides[roles.input] == 1;
  if (typical.machine.halves == nullptr || !readable) return {};
  return word_recipes(typical, of_halves, " bf16");
}

}  // namespace conrod::cpu
