#include "cpu/requantiser.h"

#include <algorithm>
#include <cmath>

#include "cpu/epilogue.h"

namespace conrod::cpu {
namespace {

using ir::Fn;
using simd::kInfinity;
using simd::Rescale;
using Step = plan::Formula::Step;

bool is_whole(float x) { return x == std::floor(x); }
bool is_linear(const Rescale& stage) {
  return stage.low == -kInfinity && stage.high == kInfinity && !stage.rounds;
}

/// x * scale + shift.
struct Line {
  float scale = 1;
  float shift = 0;

  /// Of `fn(x, number)`. A scale is positive, so that bounds keep their order.
  static std::optional<Line> of(Fn fn, float number) {
    if (fn == Fn::Add && std::isfinite(number)) return Line{1, number};
    const float scale = fn == Fn::Div ? 1 / number : number;
    const bool scales = (fn == Fn::Mul || fn == Fn::Div) && scale > 0 && std::isnormal(scale);
    return scales ? std::optional(Line{scale, 0}) : std::nullopt;
  }
  float operator()(float x) const { return x * scale + shift; }
};

/// Follows a formula from its anchor, and puts each step into the first stage that can take it.
class Stager {
 public:
  Stager(const plan::Group& group, int column_axis)
      : group_(group), steps_(group.formula.steps), column_axis_(column_axis) {}

  std::optional<Stages> run() {
    int done = anchor_step(steps_);
    while (const auto user = only_user(steps_, done)) {
      if (!take(steps_[*user], done)) return std::nullopt;
      done = *user;
    }
    if (done + 1 != std::ssize(steps_) || !is_linear(found_.stages[2])) return std::nullopt;
    return found_.residual >= 0 || without_second_stage() ? std::optional(found_) : std::nullopt;
  }

 private:
  Rescale& stage() { return found_.stages.at(at_); }
  bool next_stage() { return ++at_ < std::ssize(found_.stages); }

  /// With no residual, the kernel leaves the second stage out.
  bool without_second_stage() {
    auto& [first, second, third] = found_.stages;
    third = {second.scale * third.scale, second.shift * third.scale + third.shift};
    return is_linear(second);
  }

  bool take(const Step& step, int done) {
    const DType from = steps_[done].dtype;
    if (step.fn == Fn::Cast) {
      if (step.dtype == DType::Float32) return true;
      const float low = step.dtype == DType::Int8 ? -128 : 0;
      return (step.dtype == DType::UInt8 || step.dtype == DType::Int8) && from == DType::Float32 &&
             holds_whole_numbers() && bound(low, low + 255);
    }
    if (step.dtype != DType::Float32) return false;
    if (step.fn == Fn::Round) return stage().rounds = true;
    if (step.arguments.size() != 2 || (step.arguments[0] != done && !ir::is_commutative(step.fn))) {
      return false;
    }
    const int other = step.arguments[step.arguments[0] == done ? 1 : 0];
    if (steps_[other].kind == Step::Kind::Immediate) {
      return take_number(step.fn, *steps_[other].value.data<float>());
    }
    return take_columns(step.fn, steps_[other]) || (step.fn == Fn::Add && take_residual(other));
  }

  bool take_number(Fn fn, float number) {
    if (fn == Fn::Max) return bound(number, kInfinity);
    if (fn == Fn::Min) return bound(-kInfinity, number);
    const std::optional<Line> line = Line::of(fn, number);
    if (!line || (stage().rounds && !next_stage())) return false;
    stage().low = (*line)(stage().low);
    stage().high = (*line)(stage().high);
    if (at_ == 0) {
      found_.column_steps.push_back({.fn = fn, .number = number});
    } else {
      stage().scale *= line->scale;
      stage().shift = (*line)(stage().shift);
      if (at_ == 1) found_.residual_scale *= line->scale;
    }
    return true;
  }

  /// Whether this stage only adds a whole number to what the one before has rounded.
  bool only_adds_zero_point() {
    return at_ > 0 && found_.stages.at(at_ - 1).rounds && (at_ == 2 || found_.residual < 0) &&
           is_linear(stage()) && stage().scale == 1 && is_whole(stage().shift);
  }
  bool holds_whole_numbers() { return stage().rounds || only_adds_zero_point(); }

  bool bound(float low, float high) {
    const bool whole = is_whole(low) && is_whole(high);
    if (std::isnan(low) || std::isnan(high) || (stage().rounds && !whole && !next_stage())) {
      return false;
    }
    // Rounding and whole bounds may come in either order.
    const bool earlier = whole && only_adds_zero_point();
    const float shift = earlier ? stage().shift : 0;
    Rescale& bounded = found_.stages.at(earlier ? at_ - 1 : at_);
    for (float* end : {&bounded.low, &bounded.high}) {
      *end = std::clamp(*end, low - shift, high - shift);
    }
    return true;
  }

  bool has_adjacent_columns(const plan::Operand& operand) const {
    return operand.strides[column_axis_] == 1 || operand.shape[column_axis_] == 1;
  }

  bool take_columns(Fn fn, const Step& other) {
    if (other.kind != Step::Kind::Load || at_ > 0 || !is_linear(stage())) return false;
    ir::Dims row_strides = group_.inputs[other.input].strides;
    row_strides[column_axis_] = 0;
    if (row_strides != ir::Dims(row_strides.size(), 0) ||
        (fn != Fn::Add && fn != Fn::Mul && fn != Fn::Div)) {
      return false;
    }
    found_.column_steps.push_back({fn, other.input});
    return true;
  }

  /// Step `number` may be any line through a load of floats or of UInt8.
  bool take_residual(int number) {
    Line line;
    for (; steps_[number].kind == Step::Kind::Apply; number = steps_[number].arguments[0]) {
      const Step& step = steps_[number];
      if (step.dtype != DType::Float32) return false;
      if (step.fn == Fn::Cast) continue;
      const Step& other = steps_[step.arguments.back()];
      if (step.arguments.size() != 2 || other.kind != Step::Kind::Immediate) return false;
      const std::optional<Line> inner = Line::of(step.fn, *other.value.data<float>());
      if (!inner) return false;
      line = {line.scale * inner->scale, line(inner->shift)};
    }
    const Step& load = steps_[number];
    if (load.kind != Step::Kind::Load || !has_adjacent_columns(group_.inputs[load.input]) ||
        (load.dtype != DType::Float32 && load.dtype != DType::UInt8) || found_.residual >= 0 ||
        at_ > 1 || !is_linear(found_.stages[1])) {
      return false;
    }
    at_ = 1;
    found_.residual = load.input;
    found_.residual_scale = line.scale;
    stage().shift += line.shift;
    return true;
  }

  const plan::Group& group_;
  const std::vector<Step>& steps_;
  int column_axis_;
  Stages found_;
  int at_ = 0;
};

using Columns = std::array<float, simd::kMaxPanel>;

void apply(Fn fn, const Columns& by, Columns& scales, Columns& shifts) {
  if (fn == Fn::Add) {
    for (int i = 0; i < simd::kMaxPanel; ++i) shifts[i] += by[i];
  } else if (fn == Fn::Mul) {
    for (int i = 0; i < simd::kMaxPanel; ++i) scales[i] *= by[i];
    for (int i = 0; i < simd::kMaxPanel; ++i) shifts[i] *= by[i];
  } else {
    for (int i = 0; i < simd::kMaxPanel; ++i) scales[i] /= by[i];
    for (int i = 0; i < simd::kMaxPanel; ++i) shifts[i] /= by[i];
  }
}

}  // namespace

std::optional<Stages> Stages::of(const plan::Group& group, int column_axis) {
  return Stager(group, column_axis).run();
}

Requantiser::Requantiser(const Problem& problem, int column_axis)
    : kernels_(*problem.machine.bytes),
      stages_(Stages::of(problem.group, column_axis).value()),
      grid_{{problem.output.shape, problem.strides(), axes_but(problem.output.rank(), column_axis)},
            {problem.output.shape, problem.strides(), {column_axis}}},
      residual_is_bytes_(stages_.residual >= 0 &&
                         problem.inputs[stages_.residual].dtype == DType::UInt8),
      output_is_bytes_(problem.output.dtype != DType::Float32) {}

void Requantiser::run(const plan::Arguments& arguments, const Block& block,
                      const void* sums) const {
  Columns scales;
  Columns shifts = {};
  scales.fill(1);
  for (const auto& [fn, operand, number] : stages_.column_steps) {
    Columns by;
    by.fill(operand < 0 ? number : 1);
    if (operand >= 0) {
      copy_matrix(sizeof(float),
                  {input_of(arguments, operand) + grid_.offset(block, operand), 0,
                   grid_.columns.step(operand)},
                  {by.data(), 0, 1}, 1, block.columns);
    }
    apply(fn, by, scales, shifts);
  }

  grid_.rows.for_runs(block.row, block.rows, [&](int64_t row, int64_t rows) {
    const auto locate = [&](void* first, int operand, bool bytes) -> simd::Elements {
      const int64_t offset = grid_.offset({.row = row, .column = block.column}, operand);
      return {static_cast<char*>(first) + offset * (bytes ? 1 : int64_t{sizeof(float)}),
              grid_.rows.step(operand), bytes};
    };
    const int residual = stages_.residual;
    const int output = static_cast<int>(arguments.inputs.size());
    kernels_.requantise(
        {static_cast<const int32_t*>(sums) + (row - block.row) * simd::kMaxPanel, rows,
         block.columns, scales.data(), shifts.data(), stages_.stages,
         residual < 0 ? simd::Elements()
                      : locate(arguments.inputs[residual], residual, residual_is_bytes_),
         stages_.residual_scale, locate(arguments.outputs[0], output, output_is_bytes_)});
  });
}

}  // namespace conrod::cpu
