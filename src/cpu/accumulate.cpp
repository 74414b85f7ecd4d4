// Running sums and products, of several lines at a time, with the reference's wide totals.
#include "cpu/lines.h"
#include "reference/reduction.h"

namespace conrod::cpu {
namespace {

template <class T>
class AccumulateJob : public Job {
 public:
  explicit AccumulateJob(const Problem& problem)
      : Job(problem),
        op_(*problem.group.anchored<ir::op::Accumulate>()),
        lines_(lines_of(problem)),
        bunch_(lines_.across.step() == 1 ? kMostLines : 4) {}

 private:
  static constexpr int64_t kMostLines = 256;
  using Total = reference::Total<T>;

  /// The lines are evenly spaced.
  void run_lines(const plan::Arguments& arguments, int64_t first, int64_t count) const {
    const auto& [along, across] = lines_;
    const int64_t in_step = across.step(0);
    const int64_t out_step = across.step(1);
    const auto* in = static_cast<const T*>(arguments.inputs[0]) + across.offset(first, 0);
    auto* out = static_cast<T*>(arguments.outputs[0]) + across.offset(first, 1);
    const ir::op::Accumulate op = op_;
    std::array<Total, kMostLines> totals;
    std::fill_n(totals.begin(), count, op.product ? 1 : 0);
    for (int64_t done = 0; done < along.count(); ++done) {
      const int64_t at = op.reverse ? along.count() - 1 - done : done;
      const T* from = in + at * along.step(0);
      T* to = out + at * along.step(1);
      for (int64_t line = 0; line < count; ++line) {
        const Total before = totals[line];
        const auto x = static_cast<Total>(from[line * in_step]);
        totals[line] = op.product ? before * x : before + x;
        to[line * out_step] = static_cast<T>(op.exclusive ? before : totals[line]);
      }
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    const int64_t lines = lines_.across.count();
    const auto cycles = static_cast<double>(2 * lines * lines_.along.count());
    machine_.for_each(ceil_div(lines, bunch_), cycles, [&](int64_t task, int) {
      lines_.across.for_runs(
          task * bunch_, std::min(bunch_, lines - task * bunch_),
          [&](int64_t first, int64_t count) { run_lines(arguments, first, count); });
    });
  }

  ir::op::Accumulate op_;
  Lines lines_;
  int64_t bunch_;
};

}  // namespace

Recipes accumulate_recipes(const Problem& typical) {
  if (!keeps_type(typical.group)) return {};
  switch (typical.inputs[0].dtype) {
    case DType::Float32: return {{"accumulate", launch<AccumulateJob<float>>}};
    case DType::Int32: return {{"accumulate", launch<AccumulateJob<int32_t>>}};
    case DType::Int64: return {{"accumulate", launch<AccumulateJob<int64_t>>}};
    default: return {};
  }
}

}  // namespace conrod::cpu
