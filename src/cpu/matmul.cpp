#include "cpu/contraction.h"
#include "cpu/outlet.h"
#include "cpu/words.h"

namespace conrod::cpu {
namespace {

Weights matmul_weights(const Problem& problem) {
  const View& b = problem.inputs[1];
  const int rank = b.rank();
  return {{product_kernels(problem), b.shape[rank - 2], b.shape[rank - 1]},
          {b.shape, {b.strides}, axis_range(0, rank - 2)},
          {b.shape, {b.strides}, {rank - 2}},
          b.strides[rank - 1]};
}

/// For each of the output's rows: where the left-hand row starts, and which matrix it meets.
Loops rows_of(const Problem& problem) {
  const View& b = problem.inputs[1];
  const int rank = problem.output.rank();
  const Shape stack(b.shape.begin(), b.shape.end() - 2);
  View numbers = {b.dtype, stack, dense_strides(stack)};
  numbers.shape.insert(numbers.shape.end(), {1, 1});
  numbers.strides.insert(numbers.strides.end(), {0, 0});
  return {problem.output.shape,
          {problem.inputs[0].broadcast_strides(rank), numbers.broadcast_strides(rank)},
          axis_range(0, rank - 1)};
}

/// The consecutive rows that meet one matrix and are evenly spaced in the output.
int64_t span_of(const Problem& problem) {
  const View& out = problem.output;
  const Loops rows(out.shape, {out.strides}, axis_range(0, out.rank() - 1));
  const View& b = problem.inputs[1];
  const bool one_matrix = element_count({b.shape.begin(), b.shape.end() - 2}) == 1;
  return one_matrix ? rows.inner() : out.shape[out.rank() - 2];
}

/// Empty if a row's elements are adjacent.
std::vector<int64_t> row_offsets(const View& a) {
  const int last = a.rank() - 1;
  return a.is_unit(last) ? std::vector<int64_t>() : offsets_of({a.shape, {a.strides}, {last}});
}

class MatMulJob : public Contraction {
 public:
  explicit MatMulJob(const Problem& problem)
      : Contraction(problem, matmul_weights(problem)),
        rows_(rows_of(problem)),
        offsets_(row_offsets(problem.inputs[0])),
        span_(span_of(problem)),
        outlet_(problem, problem.output.rank() - 1, span_, workspace_),
        blocks_(balanced_cut(span_, weights_.packing.block_rows(),
                             rows_.count() / span_ * weights_.packing.strips(), kFetchRows,
                             machine_.threads())),
        halves_(problem.halves) {
    if (halves_ == nullptr) return;
    narrowed_ =
        workspace_.add<float>(blocks_.largest() * weights_.packing.depth(), machine_.threads());
  }

 private:
  void locate(const plan::Arguments& arguments, int64_t row, std::span<const float*> starts,
              int worker) const {
    const int64_t depth = weights_.packing.depth();
    for (int64_t i = 0; i < std::ssize(starts); ++i) {
      starts[i] = input_of(arguments, 0) + rows_.offset(row + i);
      if (halves_ == nullptr) continue;
      float* words = narrowed_.in(arguments, worker) + i * depth;
      halves_->narrow(std::exchange(starts[i], words), 0, 1, depth, words);
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    const float* weights = packed_weights(arguments);
    const Packing& packing = weights_.packing;
    const int64_t tasks = rows_.count() / span_ * blocks_.count * packing.strips();
    const double cycles = with_streaming(packing.cycles(rows_.count()), weights_.size());
    machine_.share(tasks, cycles, [&](ThreadPool::Claims& claims) {
      std::array<const float*, kMostBlockRows> starts;
      int64_t located = -1;
      while (const auto task = claims.next()) {
        const int64_t block = *task / packing.strips();
        const int64_t strip = *task % packing.strips();
        const int64_t row = block / blocks_.count * span_ + blocks_.first(block % blocks_.count);
        const int64_t rows = blocks_.size(block % blocks_.count);
        if (located != block)
          locate(arguments, row, std::span(starts).first(rows), claims.worker());
        located = block;
        const Block part = {row, rows, packing.first_column(strip), packing.width(strip)};
        packing.multiply(
            {starts.data(), rows, packing.depth(), offsets_.empty() ? nullptr : offsets_.data()},
            strip, weights + weights_.offset(rows_.offset(row, 1), strip),
            outlet_.sink(arguments, part, claims.worker()));
        outlet_.finish(arguments, part, claims.worker());
      }
    });
  }

  Loops rows_;
  std::vector<int64_t> offsets_;
  int64_t span_;
  Outlet outlet_;
  Cut blocks_;
  const simd::HalfKernels* halves_;
  Workspace::Array<float> narrowed_;
};

}  // namespace

Recipes matmul_recipes(const Problem& typical) {
  return {
      packing_constants({"product", launch<MatMulJob>, true}, typical, matmul_weights(typical))};
}

}  // namespace conrod::cpu
