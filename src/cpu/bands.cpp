// Work on lines that lie side by side, as the channels of pixels do. It is cut into tiles that stay
// in the cache: a band of neighbouring lines, by a piece of their length.
#include <algorithm>
#include <cmath>

#include "cpu/lines.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;

constexpr int64_t kWidestBand = 512;
/// A longer line is cut into pieces, which only a norm can join.
constexpr int64_t kLongestPiece = 1024;

using BandRow = std::array<float, kWidestBand>;

/// A tile's rows go `along` the lines, and each line takes `group` adjacent columns of them.
class BandJob : public Job {
 public:
  BandJob(const Problem& problem, Lines lines, int64_t group)
      : Job(problem),
        along_(std::move(lines.along)),
        across_(std::move(lines.across)),
        group_(group),
        in_step_(across_.step(0) / group),
        out_step_(across_.step(1) / group) {
    // The cuts fix the order of the sums, so they must not depend on the number of threads.
    const int64_t length = along_.count();
    const bool whole = length <= kLongestPiece;
    const int64_t columns =
        whole ? std::clamp<int64_t>(round_up(4096 / length, simd::kMaxLanes), 32, kWidestBand)
              : kWidestBand;
    lines_in_band_ = std::clamp<int64_t>(columns / group_, 1, across_.inner());
    pitch_ = round_up(lines_in_band_ * group_, simd::kMaxLanes);
    const int64_t most_rows = std::clamp<int64_t>(32768 / pitch_, 128, kLongestPiece);
    pieces_ = {length, whole ? 1 : ceil_div(length, most_rows)};
    bands_in_run_ = ceil_div(across_.inner(), lines_in_band_);
    if (in_step_ != 1 || out_step_ != 1)
      turned_ = workspace_.add<float>(pitch_ * pieces_.largest(), machine_.threads());
  }

 protected:
  struct Tile {
    int64_t band;
    int64_t piece;
    /// Its input, with the columns adjacent.
    simd::Band rows;
    /// The offset of its first element in the output.
    int64_t output;
    float* spare;
  };

  int64_t bands() const { return across_.count() / across_.inner() * bands_in_run_; }
  int64_t columns_of(int64_t band) const {
    return std::min(lines_in_band_, across_.inner() - band % bands_in_run_ * lines_in_band_) *
           group_;
  }
  double cycles() const {
    return 0.3 * static_cast<double>(along_.count() * across_.count() * group_);
  }

  void for_tiles(const plan::Arguments& arguments, FunctionRef<void(const Tile&)> visit) const {
    machine_.for_each(bands() * pieces_.count, cycles(), [&](int64_t task, int worker) {
      const int64_t band = task / pieces_.count;
      const int64_t piece = task % pieces_.count;
      const int64_t line =
          band / bands_in_run_ * across_.inner() + band % bands_in_run_ * lines_in_band_;
      const auto offset = [&](int operand) {
        return across_.offset(line, operand) + pieces_.first(piece) * along_.step(operand);
      };
      float* spare = turned_.in(arguments, worker);
      simd::Band rows = {input_of(arguments, 0) + offset(0),
                         {pieces_.size(piece), along_.step()},
                         columns_of(band)};
      if (in_step_ != 1) {
        copy_matrix(sizeof(float), {rows.in, rows.rows.step, in_step_}, {spare, pitch_, 1},
                    rows.rows.count, rows.columns);
        rows.in = spare;
        rows.rows.step = pitch_;
      }
      visit({band, piece, rows, offset(1), spare});
    });
  }

  /// Lets `fill` write the tile's results as rows of adjacent floats, however the output lies.
  void write(const plan::Arguments& arguments, const Tile& tile,
             FunctionRef<void(const simd::Band&)> fill) const {
    float* out = output_of(arguments) + tile.output;
    simd::Band rows = tile.rows;
    rows.out = out_step_ == 1 ? out : tile.spare;
    rows.out_pitch = out_step_ == 1 ? along_.step(1) : pitch_;
    fill(rows);
    if (out_step_ == 1) return;
    copy_matrix(sizeof(float), {rows.out, pitch_, 1}, {out, along_.step(1), out_step_},
                rows.rows.count, rows.columns);
  }

  Loops along_;
  Loops across_;
  int64_t group_;
  /// Between columns.
  int64_t in_step_;
  int64_t out_step_;
  /// The columns of a band, up to whole vectors.
  int64_t pitch_ = 0;
  Cut pieces_;

 private:
  int64_t lines_in_band_ = 0;
  int64_t bands_in_run_ = 0;
  Workspace::Array<float> turned_;
};

class SoftmaxBands : public BandJob {
 public:
  using BandJob::BandJob;

 private:
  void compute(const plan::Arguments& arguments) const override {
    for_tiles(arguments, [&](const Tile& tile) {
      BandRow largest;
      BandRow sums;
      write(arguments, tile, [&](const simd::Band& rows) {
        machine_.band.softmax(rows, largest.data(), sums.data());
      });
    });
  }
};

class ReduceBands : public BandJob {
 public:
  ReduceBands(const Problem& problem, Lines lines)
      : BandJob(problem, std::move(lines), 1), op_(*problem.group.anchored<op::Reduce>()) {}

 private:
  void compute(const plan::Arguments& arguments) const override {
    const auto divisor =
        static_cast<float>(op_.kind == op::Reduce::Kind::Mean ? along_.count() : 1);
    for_tiles(arguments, [&](const Tile& tile) {
      const simd::Band& rows = tile.rows;
      BandRow results;
      machine_.window.fold_rows(
          {fold_of(op_), rows.in, {}, rows.rows, {}, rows.columns, 1, results.data(), 0});
      float* out = output_of(arguments) + tile.output;
      for (int64_t i = 0; i < rows.columns; ++i) out[i * out_step_] = results[i] / divisor;
    });
  }

  const op::Reduce& op_;
};

class ArgBands : public BandJob {
 public:
  ArgBands(const Problem& problem, Lines lines)
      : BandJob(problem, std::move(lines), 1), op_(*problem.group.anchored<op::ArgReduce>()) {}

 private:
  void compute(const plan::Arguments& arguments) const override {
    for_tiles(arguments, [&](const Tile& tile) {
      BandRow rows;
      machine_.band.find_extremes(tile.rows, op_.largest, op_.last, rows.data());
      int64_t* out = static_cast<int64_t*>(arguments.outputs[0]) + tile.output;
      for (int64_t i = 0; i < tile.rows.columns; ++i)
        out[i * out_step_] = static_cast<int64_t>(rows[i]);
    });
  }

  op::ArgReduce op_;
};

class NormBands : public BandJob {
 public:
  NormBands(const Problem& problem, Lines lines, int64_t group)
      : BandJob(problem, std::move(lines), group),
        op_(*problem.group.anchored<op::Norm>()),
        moments_(
            workspace_.add<float>(pieces_.count > 1 ? bands() * pieces_.count * 2 * pitch_ : 0)) {
    for (int64_t piece = 0; piece < pieces_.count; ++piece)
      rows_.push_back(static_cast<double>(pieces_.size(piece)));
  }

 private:
  void measure(const Tile& tile, float* moments) const {
    machine_.band.moments(tile.rows, op_.centre, moments, moments + pitch_);
  }

  /// `moments` has a row of means and a row of squares for each piece. The first two become the
  /// lines' means and factors.
  void merge(int64_t band, float* moments) const {
    const auto count = static_cast<double>(pieces_.length * group_);
    for (float *line = moments, *end = line + columns_of(band); line < end; line += group_) {
      const auto average = [&](auto term) {
        double total = 0;
        for (int64_t piece = 0; piece < pieces_.count; ++piece) {
          const float* part = line + 2 * pitch_ * piece;
          for (int64_t i = 0; i < group_; ++i)
            total += term(rows_[piece], part[i], part[pitch_ + i]);
        }
        return total / count;
      };
      const double mean = average([](double rows, double own, double) { return rows * own; });
      const double variance = average([&](double rows, double own, double squares) {
        return squares + rows * (own - mean) * (own - mean);
      });
      std::fill_n(line, group_, static_cast<float>(mean));
      std::fill_n(line + pitch_, group_, 1 / std::sqrt(static_cast<float>(variance) + op_.epsilon));
    }
  }

  void standardise(const plan::Arguments& arguments, const Tile& tile, const float* merged) const {
    write(arguments, tile, [&](const simd::Band& rows) {
      machine_.band.standardise(rows, merged, merged + pitch_);
    });
  }

  void compute(const plan::Arguments& arguments) const override {
    if (pieces_.count == 1) {
      return for_tiles(arguments, [&](const Tile& tile) {
        std::array<float, 2 * kWidestBand> moments;
        measure(tile, moments.data());
        merge(tile.band, moments.data());
        standardise(arguments, tile, moments.data());
      });
    }
    const auto moments_of = [&](int64_t band, int64_t piece = 0) {
      return moments_.in(arguments) + (band * pieces_.count + piece) * 2 * pitch_;
    };
    for_tiles(arguments,
              [&](const Tile& tile) { measure(tile, moments_of(tile.band, tile.piece)); });
    machine_.for_each(bands(), cycles(), [&](int64_t band, int) { merge(band, moments_of(band)); });
    for_tiles(arguments,
              [&](const Tile& tile) { standardise(arguments, tile, moments_of(tile.band)); });
  }

  const op::Norm& op_;
  Workspace::Array<float> moments_;
  /// Of each piece.
  std::vector<double> rows_;
};

/// Takes the columns of one line out of `lines.along`, if each has several, and gives their number.
int64_t take_group(Lines& lines) {
  const Loops& along = lines.along;
  const int64_t group = along.inner();
  const bool adjoin = along.rank() == 2 && along.step() == 1 && lines.across.step() == group &&
                      lines.across.step(1) == group * along.step(1) && group <= kWidestBand;
  return adjoin ? lines.along.take_inner().count() : 1;
}

}  // namespace

LaunchPtr bind_bands(const Problem& problem) {
  constexpr int64_t kFewestColumns = 8;
  const ir::Op& anchor = problem.group.anchor.value();
  Lines lines = lines_of(problem);
  const int64_t group = anchor.is<op::Norm>() ? take_group(lines) : 1;
  const auto& [along, across] = lines;
  // Turning a line costs less than folding the lanes of its few vectors.
  const bool is_short = along.count() <= (anchor.is<op::ArgReduce>() ? 32 : 16);
  // Other reductions go across such lines already, and share a long one among the threads.
  const bool fits = across.step() == group ? !anchor.is<op::Reduce>() : is_short;
  if (!fits || along.rank() > 1 || across.inner() * group < kFewestColumns) return nullptr;
  if (anchor.is<op::Norm>()) return std::make_unique<NormBands>(problem, std::move(lines), group);
  if (along.count() > kLongestPiece) return nullptr;
  if (anchor.is<op::Reduce>()) return std::make_unique<ReduceBands>(problem, std::move(lines));
  if (anchor.is<op::ArgReduce>()) return std::make_unique<ArgBands>(problem, std::move(lines));
  if (anchor.as<op::Softmax>()->log) return nullptr;
  return std::make_unique<SoftmaxBands>(problem, std::move(lines), 1);
}

}  // namespace conrod::cpu
