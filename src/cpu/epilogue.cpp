#include "cpu/epilogue.h"

#include <algorithm>
#include <cmath>

namespace conrod::cpu {
namespace {

using ir::Fn;
using Step = plan::Formula::Step;
using FormulaSteps = std::vector<Step>;

}  // namespace

int anchor_step(const FormulaSteps& steps) {
  return static_cast<int>(std::ranges::find(steps, Step::Kind::Anchor, &Step::kind) -
                          steps.begin());
}

std::optional<int> only_user(const FormulaSteps& steps, int number) {
  std::vector<int> users;
  for (int user = 0; user < std::ssize(steps); ++user) {
    users.insert(users.end(), std::ranges::count(steps[user].arguments, number), user);
  }
  return users.size() == 1 ? std::optional(users[0]) : std::nullopt;
}

std::vector<int> axes_but(int rank, int axis) {
  std::vector<int> axes = axis_range(0, rank);
  axes.erase(axes.begin() + axis);
  return axes;
}

Epilogue::Epilogue(const Problem& problem, int column_axis, int64_t span)
    : row_axes_(axes_but(problem.output.rank(), column_axis)),
      grid_{{problem.output.shape, problem.strides(), row_axes_},
            {problem.output.shape, problem.strides(), {column_axis}}},
      output_(linear(problem, static_cast<int>(problem.inputs.size()), span).value()) {
  const FormulaSteps& steps = problem.group.formula.steps;
  int done = anchor_step(steps);
  while (const auto user = only_user(steps, done)) {
    const std::vector<int>& operands = steps[*user].arguments;
    if (operands.size() != 2) break;
    if (!absorb(problem, steps[*user].fn, steps[operands[operands[0] == done ? 1 : 0]], span))
      break;
    done = *user;
  }
  if (done + 1 < std::ssize(steps)) rest_.emplace(problem, grid_, done);
}

std::optional<Epilogue::Linear> Epilogue::linear(const Problem& problem, int operand,
                                                 int64_t span) const {
  const Loops rows(problem.output.shape, {problem.strides()[operand]}, row_axes_);
  if (rows.inner() % span != 0 || grid_.columns.step(operand) != 1) return std::nullopt;
  const View& view =
      operand < std::ssize(problem.inputs) ? problem.inputs[operand] : problem.output;
  const bool in_halves = view.dtype == DType::BFloat16;
  return Linear{operand, span == 1 ? 0 : rows.step() / (in_halves ? 2 : 1), in_halves};
}

bool Epilogue::absorb(const Problem& problem, Fn fn, const Step& other, int64_t span) {
  if (fn == Fn::Add && other.kind == Step::Kind::Load) {
    const auto term = linear(problem, other.input, span);
    if (!term || low_ != -simd::kInfinity || high_ != simd::kInfinity) return false;
    std::optional<Linear>& place = term->pitch == 0 && !term->in_halves && !bias_ ? bias_ : addend_;
    if (place) return false;
    place = term;
    return true;
  }
  if ((fn != Fn::Max && fn != Fn::Min) || other.kind != Step::Kind::Immediate) return false;
  const float bound = *other.value.data<float>();
  if (std::isnan(bound)) return false;
  for (float* end : {&low_, &high_}) {
    *end = fn == Fn::Max ? std::max(*end, bound) : std::min(*end, bound);
  }
  return true;
}

simd::Sink Epilogue::sink(const plan::Arguments& arguments, int64_t row) const {
  const auto offset = [&](const Linear& term) {
    return grid_.rows.offset(row, term.operand) / (term.in_halves ? 2 : 1);
  };
  const auto locate = [&](const std::optional<Linear>& term) {
    return term ? input_of(arguments, term->operand) + offset(*term) : nullptr;
  };
  return {output_of(arguments) + offset(output_), output_.pitch, locate(bias_), locate(addend_),
          addend_ ? addend_->pitch : 0,           low_,          high_,         output_.in_halves,
          addend_ && addend_->in_halves};
}

void Epilogue::finish(const plan::Arguments& arguments, const Block& block,
                      const float* room) const {
  if (!rest_) return;
  grid_.rows.for_runs(block.row, block.rows, [&](int64_t row, int64_t rows) {
    rest_->run(arguments, {row, rows, block.column, block.columns},
               room != nullptr ? room + (row - block.row) * simd::kMaxPanel : nullptr);
  });
}

void Epilogue::finish_all(const plan::Arguments& arguments, Machine& machine) const {
  if (rest_) rest_->run(arguments, machine);
}

}  // namespace conrod::cpu
