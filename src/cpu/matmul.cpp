#include "cpu/contraction.h"
#include "cpu/decoder.h"
#include "cpu/outlet.h"
#include "cpu/tiles.h"
#include "cpu/words.h"

namespace conrod::cpu {
namespace {

bool has_few_columns(const Problem& problem) {
  const plan::Operand& a = problem.group.inputs[0];
  return a.strides.back() == 1 &&
         gains_by_dots(problem, a.shape.back(), problem.group.inputs[1].shape.back());
}

Weights matmul_weights(const Problem& problem) {
  const View& b = problem.inputs[1];
  const int rank = b.rank();
  const auto& kernels = has_few_columns(problem) ? problem.machine.dots : product_kernels(problem);
  return {
      Packing(kernels, b.shape[rank - 2], b.shape[rank - 1]).shared_by(problem.machine.threads()),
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
        halves_(problem.narrowing()),
        length_(problem.inputs[0].shape.back()) {
    const Packing& packing = weights_.packing;
    const int64_t spans = rows_.count() / span_;
    if (packing.tiled()) {
      const TileWork work = divide_for_tiles(packing, {spans, span_, 1, 1}, machine_.threads(),
                                             [&](int64_t rows) { return rows * length_; });
      blocks_ = work.blocks;
      bands_ = work.bands;
      pitch_ = tile_pitch(packing.depth());
    } else {
      blocks_ = balanced_cut(span_, packing.block_rows(), spans * packing.strips(), kFetchRows,
                             machine_.threads());
      bands_ = {packing.strips(), packing.strips()};
      pitch_ = halves_ != nullptr ? packing.depth() : 0;
    }
    staged_ = workspace_.add<float>(round_up(blocks_.largest(), simd::kTileSide) * pitch_,
                                    machine_.threads());
    if (problem.group.anchor->is<ir::op::CodedMatMul>())
      decoder_.emplace(problem, span_, workspace_);
  }

 private:
  void locate(const plan::Arguments& arguments, int64_t row, std::span<const float*> starts,
              int worker) const {
    for (int64_t i = 0; i < std::ssize(starts); ++i) {
      starts[i] = input_of(arguments, 0) + rows_.offset(row + i);
      if (pitch_ == 0) continue;
      float* words = staged_.in(arguments, worker) + i * pitch_;
      const float* from = std::exchange(starts[i], words);
      stage_words(halves_, {from, 0, 1, length_, words, 0, weights_.packing.depth()});
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    const float* weights = packed_weights(arguments);
    const Packing& packing = weights_.packing;
    const int64_t tasks = rows_.count() / span_ * blocks_.count * bands_.count;
    const int64_t depth = decoder_ ? length_ : packing.depth();
    const double cycles = with_streaming(packing.cycles(rows_.count()), weights_.size());
    machine_.share(tasks, cycles, [&](ThreadPool::Claims& claims) {
      std::array<const float*, kMostBlockRows> starts;
      Tiler tiler(pitch_, tile_run(packing.depth()));
      Rows rows = {starts.data(), 0, depth, offsets_.empty() ? nullptr : offsets_.data()};
      int64_t located = -1;
      while (const auto task = claims.next()) {
        const int64_t block = *task / bands_.count;
        const int64_t band = *task % bands_.count;
        const int64_t row = block / blocks_.count * span_ + blocks_.first(block % blocks_.count);
        if (std::exchange(located, block) != block) {
          rows.count = blocks_.size(block % blocks_.count);
          locate(arguments, row, std::span(starts).first(rows.count), claims.worker());
          if (packing.tiled()) tiler.cover(rows);
        }
        for (int64_t strip = bands_.first(band); strip < bands_.first(band + 1); ++strip) {
          const Block part = {row, rows.count, packing.first_column(strip), packing.width(strip)};
          const float* panels = weights + weights_.offset(rows_.offset(row, 1), strip);
          const simd::Sink sink = outlet_.sink(arguments, part, claims.worker());
          if (decoder_) {
            decoder_->multiply(packing, rows, strip, panels, sink, arguments, claims.worker());
          } else {
            packing.multiply(rows, strip, panels, sink);
          }
          outlet_.finish(arguments, part, claims.worker());
        }
      }
    });
  }

  Loops rows_;
  std::vector<int64_t> offsets_;
  int64_t span_;
  Outlet outlet_;
  const simd::HalfKernels* halves_;
  /// The floats, or the words of bytes, in one of the input's rows.
  int64_t length_;
  /// Of a span's rows, and of the strips.
  Cut blocks_;
  Cut bands_;
  /// That of a block's copy in words, or 0 if the input is read in place.
  int64_t pitch_ = 0;
  Workspace::Array<float> staged_;
  std::optional<Decoder> decoder_;
};

}  // namespace

Recipes matmul_recipes(const Problem& typical) {
  const char* name = has_few_columns(typical) ? "product dots" : "product";
  return {packing_constants({name, launch<MatMulJob>, true}, typical, matmul_weights(typical))};
}

Recipes coded_recipes(const Problem& typical) {
  const plan::Operand& x = typical.group.inputs[0];
  if (x.dtype != DType::Float32 || x.strides.back() != 1) return {};
  Recipes recipes = matmul_recipes(typical);
  recipes[0].name += fmt::format(" {}-bit", typical.group.anchored<ir::op::CodedMatMul>()->bits);
  return recipes;
}

}  // namespace conrod::cpu
