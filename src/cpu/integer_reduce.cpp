// Reductions of integers and truths, whose results do not depend on the order of the elements.
#include "cpu/flat.h"
#include "cpu/recipe.h"
#include "reference/reduction.h"

namespace conrod::cpu {
namespace {

/// The axes of `x` that are reduced, or those that are not, in the order of its memory.
std::vector<int> axes_of_reduction(const View& x, const ir::op::Reduce& reduce, bool reduced) {
  std::vector<int> axes = memory_order(x.strides);
  std::erase_if(axes, [&](int i) { return (std::ranges::count(reduce.axes, i) > 0) != reduced; });
  return axes;
}

/// `T` is the wide type of the elements.
template <class T>
class IntegerReduceJob : public Job {
 public:
  explicit IntegerReduceJob(const Problem& problem)
      : IntegerReduceJob(problem, problem.inputs[0], *problem.group.anchored<ir::op::Reduce>()) {}

 private:
  IntegerReduceJob(const Problem& problem, const View& x, const ir::op::Reduce& reduce)
      : Job(problem),
        dtype_(x.dtype),
        start_(reduce.kind,
               *reference::extreme(dtype_, reduce.kind == ir::op::Reduce::Kind::Max).data<T>()),
        kept_(x.shape, {x.strides, problem.output.strides}, axes_of_reduction(x, reduce, false)),
        line_(x.shape, {x.strides}, axes_of_reduction(x, reduce, true)) {}

  void compute(const plan::Arguments& arguments) const override {
    const int64_t size = size_of(dtype_);
    const int64_t lines = kept_.count();
    const int64_t per_task = ceil_div(8 * reference::kChunk, line_.count() + 1);
    const double cycles = static_cast<double>(lines) * static_cast<double>(60 + line_.count() * 3);
    machine_.for_each(ceil_div(lines, per_task), cycles, [&](int64_t task, int) {
      for (int64_t i = task * per_task; i < std::min(lines, (task + 1) * per_task); ++i) {
        const T result = reduce(static_cast<char*>(arguments.inputs[0]) + kept_.offset(i) * size);
        reference::narrow(dtype_of<T>(), &result, dtype_,
                          static_cast<char*>(arguments.outputs[0]) + kept_.offset(i, 1) * size, 1);
      }
    });
  }

  T reduce(const void* line) const {
    reference::Reduction<T> reduction = start_;
    std::array<T, reference::kChunk> stored;
    std::array<T, reference::kChunk> wide;
    for (int64_t first = 0; first < line_.count(); first += reference::kChunk) {
      const int64_t count = std::min(reference::kChunk, line_.count() - first);
      Flat{line_, 0, size_of(dtype_)}.read(line, first, count, stored.data());
      reference::widen(dtype_, stored.data(), wide.data(), count);
      reduction.add(std::span(wide).first(count));
    }
    return reduction.result();
  }

  DType dtype_;
  reference::Reduction<T> start_;
  Loops kept_;
  Loops line_;
};

}  // namespace

Recipes integer_reduce_recipes(const Problem& typical) {
  const DType dtype = typical.inputs[0].dtype;
  if ((!is_integer(dtype) && dtype != DType::Bool) || !keeps_type(typical.group)) return {};
  const auto bind = dtype == DType::UInt64 ? launch<IntegerReduceJob<uint64_t>>
                                           : launch<IntegerReduceJob<int64_t>>;
  // A detector that finds nothing still counts what it found.
  return {{.name = "reduce integers", .bind = bind, .takes_empty = true}};
}

}  // namespace conrod::cpu
