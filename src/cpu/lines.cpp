// Operations over some axes of a tensor: reductions, softmax and normalisation.
#include "cpu/lines.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace conrod::cpu {
namespace {

namespace op = ir::op;

ir::Axes line_axes(const ir::Op& anchor) {
  if (const auto* norm = anchor.as<op::Norm>()) return norm->axes;
  if (const auto* reduce = anchor.as<op::Reduce>()) return reduce->axes;
  if (const auto* softmax = anchor.as<op::Softmax>()) return {softmax->axis};
  if (const auto* running = anchor.as<op::Accumulate>()) return {running->axis};
  return {anchor.as<op::ArgReduce>()->axis};
}

/// Shares the lines among the threads, in bunches that are worth a task.
void for_lines(Machine& machine, const Lines& lines, double cycles_per_element,
               FunctionRef<void(int64_t line, int worker)> visit) {
  constexpr int64_t kElements = 4096;
  const int64_t count = lines.across.count();
  const int64_t bunch = ceil_div(kElements, lines.along.count());
  const double cycles = static_cast<double>(count) *
                        (30 + cycles_per_element * static_cast<double>(lines.along.count()));
  machine.for_each(ceil_div(count, bunch), cycles, [&](int64_t task, int worker) {
    for (int64_t line = task * bunch; line < std::min(count, (task + 1) * bunch); ++line) {
      visit(line, worker);
    }
  });
}

/// The line's elements side by side: where they lie, or else gathered into `spare`.
const float* adjacent(const float* line, const Loops& along, float* spare) {
  if (along.rank() == 1 && along.step() == 1) return line;
  along.for_runs(0, along.count(), [&](int64_t first, int64_t count) {
    copy_matrix(sizeof(float), {line + along.offset(first), 0, along.step()}, {spare + first, 0, 1},
                1, count);
  });
  return spare;
}

/// The floats that each worker needs to gather a line and to scatter its results.
int64_t spare_floats(const Loops& along) {
  return along.rank() == 1 && along.step(0) == 1 && along.step(1) == 1 ? 0 : along.count();
}

class LineJob : public Job {
 public:
  explicit LineJob(const Problem& problem)
      : Job(problem),
        softmax_(problem.group.anchored<op::Softmax>()),
        norm_(problem.group.anchored<op::Norm>()),
        lines_(lines_of(problem)),
        spare_(workspace_.add<float>(spare_floats(lines_.along), machine_.threads())) {}

 private:
  void compute(const plan::Arguments& arguments) const override {
    const Loops& along = lines_.along;
    const bool scatters = along.rank() > 1 || along.step(1) != 1;
    for_lines(machine_, lines_, 0.5, [&](int64_t line, int worker) {
      float* spare = spare_.in(arguments, worker);
      const float* in = adjacent(input_of(arguments, 0) + lines_.across.offset(line), along, spare);
      float* out = output_of(arguments) + lines_.across.offset(line, 1);
      float* result = scatters ? spare : out;
      if (norm_ != nullptr) {
        machine_.line.norm(in, norm_->epsilon, norm_->centre, result, along.count());
      } else {
        machine_.line.softmax(in, 1, nullptr, softmax_->log, result, along.count());
      }
      if (!scatters) return;
      along.for_runs(0, along.count(), [&](int64_t first, int64_t count) {
        copy_matrix(sizeof(float), {result + first, 0, 1},
                    {out + along.offset(first, 1), 0, along.step(1)}, 1, count);
      });
    });
  }

  const op::Softmax* softmax_;
  const op::Norm* norm_;
  Lines lines_;
  Workspace::Array<float> spare_;
};

class ArgJob : public Job {
 public:
  explicit ArgJob(const Problem& problem)
      : Job(problem),
        op_(*problem.group.anchored<op::ArgReduce>()),
        lines_(lines_of(problem)),
        spare_(workspace_.add<float>(spare_floats(lines_.along), machine_.threads())) {}

 private:
  void compute(const plan::Arguments& arguments) const override {
    const int64_t length = lines_.along.count();
    for_lines(machine_, lines_, 0.5, [&](int64_t line, int worker) {
      const float* in = adjacent(input_of(arguments, 0) + lines_.across.offset(line), lines_.along,
                                 spare_.in(arguments, worker));
      const float best =
          machine_.line.fold(op_.largest ? simd::Fold::Max : simd::Fold::Min, in, length);
      const int64_t step = op_.last ? -1 : 1;
      const int64_t end = op_.last ? 0 : length - 1;
      int64_t at = length - 1 - end;
      while (at != end && in[at] != best && !std::isnan(in[at])) at += step;
      static_cast<int64_t*>(arguments.outputs[0])[lines_.across.offset(line, 1)] = at;
    });
  }

  op::ArgReduce op_;
  Lines lines_;
  Workspace::Array<float> spare_;
};

class ReduceJob : public Job {
 public:
  explicit ReduceJob(const Problem& problem)
      : Job(problem),
        fold_(fold_of(*problem.group.anchored<op::Reduce>())),
        lines_(lines_of(problem)),
        by_columns_(lines_.across.count() > 1 && lines_.across.step() == 1 &&
                    lines_.along.rank() <= 2) {
    if (problem.group.anchored<op::Reduce>()->kind == op::Reduce::Kind::Mean) {
      divisor_ = static_cast<float>(lines_.along.count());
    }
    // The pieces fix the order of the sum, so they must not depend on the number of threads.
    constexpr int64_t kShortestPiece = 64;
    constexpr int64_t kMostPieces = 16;
    const int64_t length = lines_.along.inner();
    const auto pieces = std::clamp<int64_t>(length / kShortestPiece, 1, kMostPieces);
    pieces_ = {length, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(pieces)))};
    spare_ = by_columns_ ? workspace_.add<float>(pieces_.count * lines_.across.count())
                         : workspace_.add<float>(spare_floats(lines_.along), machine_.threads());
  }

 private:
  void compute(const plan::Arguments& arguments) const override {
    if (by_columns_) return fold_columns(arguments);
    for_lines(machine_, lines_, 0.1, [&](int64_t line, int worker) {
      const float* in = adjacent(input_of(arguments, 0) + lines_.across.offset(line), lines_.along,
                                 spare_.in(arguments, worker));
      output_of(arguments)[lines_.across.offset(line, 1)] =
          machine_.line.fold(fold_, in, lines_.along.count()) / divisor_;
    });
  }

  /// Calls `visit` for each piece of each band of neighbouring lines.
  void for_bands(int64_t pieces, double cycles,
                 FunctionRef<void(int64_t piece, int64_t line, int64_t lines)> visit) const {
    const Loops& across = lines_.across;
    const int64_t in_run = ceil_div(across.inner(), simd::kMaxPanel);
    const int64_t bands = across.count() / across.inner() * in_run;
    machine_.for_each(pieces * bands, cycles, [&](int64_t task, int) {
      const int64_t band = task % bands;
      const int64_t column = band % in_run * simd::kMaxPanel;
      visit(task / bands, band / in_run * across.inner() + column,
            std::min<int64_t>(simd::kMaxPanel, across.inner() - column));
    });
  }

  /// Neighbouring lines lie side by side, so a vector holds one element of each of several.
  void fold_columns(const plan::Arguments& arguments) const {
    const Loops& along = lines_.along;
    const Loops& across = lines_.across;
    const simd::Span outer = {along.count() / along.inner(), along.offset(along.inner())};
    float* partial = spare_.in(arguments);
    for_bands(pieces_.count, 0.1 * static_cast<double>(along.count() * across.count()),
              [&](int64_t piece, int64_t line, int64_t lines) {
                machine_.window.fold_rows({fold_,
                                           input_of(arguments, 0) + across.offset(line) +
                                               pieces_.first(piece) * along.step(),
                                           outer,
                                           {pieces_.size(piece), along.step()},
                                           {},
                                           lines,
                                           1,
                                           partial + piece * across.count() + line,
                                           0});
              });
    for_bands(1, static_cast<double>(across.count()), [&](int64_t, int64_t line, int64_t lines) {
      float* results = partial + line;
      machine_.window.fold_rows(
          {fold_, results, {}, {pieces_.count, across.count()}, {}, lines, 1, results, 0});
      float* out = output_of(arguments) + across.offset(line, 1);
      for (int64_t i = 0; i < lines; ++i) out[i * across.step(1)] = results[i] / divisor_;
    });
  }

  simd::Fold fold_;
  Lines lines_;
  bool by_columns_;
  float divisor_ = 1;
  /// When folding by columns, the threads each take a piece of long lines.
  Cut pieces_;
  Workspace::Array<float> spare_;
};

template <class Launch>
LaunchPtr in_bands_or(const Problem& problem) {
  LaunchPtr in_bands = bind_bands(problem);
  return in_bands != nullptr ? std::move(in_bands) : launch<Launch>(problem);
}

}  // namespace

Lines lines_of(const Problem& problem) {
  const ir::Op& anchor = problem.group.anchor.value();
  const ir::Axes axes = line_axes(anchor);
  const View& in = problem.inputs[0];
  std::vector<int> along;
  std::vector<int> across;
  for (const int axis : memory_order(in.strides)) {
    (std::ranges::count(axes, axis) > 0 ? along : across).push_back(axis);
  }
  // A reduction's output does not move along the reduced axes, and must not keep them apart.
  const bool reduces = anchor.is<op::Reduce, op::ArgReduce>();
  return {{in.shape, {in.strides, reduces ? in.strides : problem.output.strides}, along},
          {in.shape, {in.strides, problem.output.strides}, across}};
}

simd::Fold fold_of(const op::Reduce& reduce) {
  switch (reduce.kind) {
    case op::Reduce::Kind::Product: return simd::Fold::Product;
    case op::Reduce::Kind::Min: return simd::Fold::Min;
    case op::Reduce::Kind::Max: return simd::Fold::Max;
    default: return simd::Fold::Sum;
  }
}

Recipes arg_recipes(const Problem& /*typical*/) { return {{"reduce", in_bands_or<ArgJob>}}; }
Recipes line_recipes(const Problem& /*typical*/) { return {{"lines", in_bands_or<LineJob>}}; }
Recipes reduce_recipes(const Problem& /*typical*/) { return {{"reduce", in_bands_or<ReduceJob>}}; }

}  // namespace conrod::cpu
