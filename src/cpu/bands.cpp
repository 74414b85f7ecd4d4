// Softmax and normalisation of lines that lie side by side, as the channels of pixels do. The work
// is cut into tiles that stay in the cache: a band of neighbouring lines, by a piece of their
// length.
#include <algorithm>
#include <cmath>

#include "cpu/lines.h"

namespace conrod::cpu {
namespace {

constexpr int64_t kWidestBand = 512;
/// A line of more rows is cut into pieces.
constexpr int64_t kLongestPiece = 1024;

class BandJob : public Job {
 public:
  /// The rows are `lines.along`, and each line takes `group` adjacent columns of them.
  BandJob(const Problem& problem, Lines lines, int64_t group)
      : Job(problem),
        norm_(problem.group.anchored<ir::op::Norm>()),
        along_(std::move(lines.along)),
        across_(std::move(lines.across)),
        group_(group),
        out_step_(across_.step(1) / group_) {
    // The cuts fix the order of the sums, so they must not depend on the number of threads.
    const int64_t length = along_.count();
    const bool whole = length <= kLongestPiece;
    const int64_t columns =
        whole ? std::clamp<int64_t>(round_up(8192 / length, simd::kMaxLanes), 32, kWidestBand)
              : kWidestBand;
    lines_in_band_ = std::clamp<int64_t>(columns / group_, 1, across_.inner());
    pitch_ = round_up(lines_in_band_ * group_, simd::kMaxLanes);
    pieces_ = {
        length,
        whole ? 1 : ceil_div(length, std::clamp<int64_t>(32768 / pitch_, 128, kLongestPiece))};
    bands_ = across_.count() / across_.inner() * ceil_div(across_.inner(), lines_in_band_);
    moments_ = workspace_.add<float>(whole ? 0 : 2 * pitch_ * pieces_.count * bands_);
    if (out_step_ != 1)
      untransposed_ = workspace_.add<float>(pitch_ * pieces_.largest(), machine_.threads());
  }

 private:
  simd::Band tile_of(const plan::Arguments& arguments, int64_t band, int64_t piece) const {
    const int64_t in_run = ceil_div(across_.inner(), lines_in_band_);
    const int64_t first = band % in_run * lines_in_band_;
    const int64_t line = band / in_run * across_.inner() + first;
    const auto offset = [&](int operand) {
      return across_.offset(line, operand) + pieces_.first(piece) * along_.step(operand);
    };
    return {input_of(arguments, 0) + offset(0),
            {pieces_.size(piece), along_.step()},
            std::min(lines_in_band_, across_.inner() - first) * group_,
            output_of(arguments) + offset(1),
            along_.step(1)};
  }

  /// Lets `fill` write rows of adjacent floats, however the output lies.
  void write(const plan::Arguments& arguments, simd::Band tile, int worker,
             FunctionRef<void(const simd::Band&)> fill) const {
    if (out_step_ == 1) return fill(tile);
    const Strided<void> to = {std::exchange(tile.out, untransposed_.in(arguments, worker)),
                              std::exchange(tile.out_pitch, pitch_), out_step_};
    fill(tile);
    copy_matrix(sizeof(float), {tile.out, pitch_, 1}, to, tile.rows.count, tile.columns);
  }

  /// `moments` has a row of means and a row of squares for each piece. The first two become the
  /// lines' means and factors.
  void merge(float* moments, int64_t columns) const {
    const auto count = static_cast<double>(pieces_.length * group_);
    for (float* line = moments; line < moments + columns; line += group_) {
      const auto sum = [&](auto term) {
        double total = 0;
        for (int64_t piece = 0; piece < pieces_.count; ++piece) {
          const auto rows = static_cast<double>(pieces_.size(piece));
          const float* part = line + 2 * pitch_ * piece;
          for (int64_t i = 0; i < group_; ++i) total += term(rows, part[i], part[pitch_ + i]);
        }
        return total;
      };
      const double mean = sum([](double rows, double own, double) { return rows * own; }) / count;
      const double squares = sum([&](double rows, double own, double around_own) {
        return around_own + rows * (own - mean) * (own - mean);
      });
      std::fill_n(line, group_, static_cast<float>(mean));
      std::fill_n(line + pitch_, group_,
                  1 / std::sqrt(static_cast<float>(squares / count) + norm_->epsilon));
    }
  }

  void standardise(const plan::Arguments& arguments, const simd::Band& tile, const float* merged,
                   int worker) const {
    write(arguments, tile, worker,
          [&](const simd::Band& to) { machine_.band.standardise(to, merged, merged + pitch_); });
  }

  void run_whole(const plan::Arguments& arguments, int64_t band, int worker) const {
    std::array<float, 2 * kWidestBand> spare;
    const simd::Band tile = tile_of(arguments, band, 0);
    if (norm_ == nullptr) {
      return write(arguments, tile, worker, [&](const simd::Band& to) {
        machine_.band.softmax(to, spare.data(), spare.data() + pitch_);
      });
    }
    machine_.band.moments(tile, norm_->centre, spare.data(), spare.data() + pitch_);
    merge(spare.data(), tile.columns);
    standardise(arguments, tile, spare.data(), worker);
  }

  void compute(const plan::Arguments& arguments) const override {
    const double cycles = 0.3 * static_cast<double>(along_.count() * across_.count() * group_);
    const int64_t pieces = pieces_.count;
    if (pieces == 1) {
      return machine_.for_each(
          bands_, cycles, [&](int64_t band, int worker) { run_whole(arguments, band, worker); });
    }
    const auto moments_of = [&](int64_t band, int64_t piece) {
      return moments_.in(arguments) + (band * pieces + piece) * 2 * pitch_;
    };
    machine_.for_each(bands_ * pieces, cycles, [&](int64_t task, int) {
      float* means = moments_of(task / pieces, task % pieces);
      machine_.band.moments(tile_of(arguments, task / pieces, task % pieces), norm_->centre, means,
                            means + pitch_);
    });
    machine_.for_each(bands_, cycles, [&](int64_t band, int) {
      merge(moments_of(band, 0), tile_of(arguments, band, 0).columns);
    });
    machine_.for_each(bands_ * pieces, cycles, [&](int64_t task, int worker) {
      standardise(arguments, tile_of(arguments, task / pieces, task % pieces),
                  moments_of(task / pieces, 0), worker);
    });
  }

  /// Null for a softmax.
  const ir::op::Norm* norm_;
  Loops along_;
  Loops across_;
  int64_t group_;
  int64_t out_step_;
  int64_t lines_in_band_ = 0;
  /// The columns of a band, up to whole vectors.
  int64_t pitch_ = 0;
  int64_t bands_ = 0;
  Cut pieces_;
  Workspace::Array<float> moments_;
  Workspace::Array<float> untransposed_;
};

}  // namespace

LaunchPtr bind_bands(const Problem& problem, Lines lines) {
  constexpr int64_t kFewestColumns = 4;
  auto& [along, across] = lines;
  int64_t group = 1;
  if (along.rank() == 2 && along.step() == 1) {
    const Loops columns = along.take_inner();
    group = columns.count();
    if (columns.step(1) * group != across.step(1)) return nullptr;
  }
  const auto* softmax = problem.group.anchored<ir::op::Softmax>();
  if (along.rank() > 1 || across.step() != group || group > kWidestBand ||
      across.inner() * group < kFewestColumns ||
      (softmax != nullptr && (softmax->log || along.count() > kLongestPiece))) {
    return nullptr;
  }
  return std::make_unique<BandJob>(problem, std::move(lines), group);
}

}  // namespace conrod::cpu
