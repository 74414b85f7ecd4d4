// The right-hand side of a product, arranged for the vector kernels.
#pragma once

#include "cpu/loops.h"

namespace conrod::cpu {

/// The left-hand side of a product: see `simd::Product`.
struct Rows {
  const float* const* starts;
  int64_t count;
  int64_t depth;
  /// Null if the elements are adjacent.
  const int64_t* offsets = nullptr;
  int64_t shift = 0;
  /// The row of the weights that the first element meets.
  int64_t first_depth = 0;
  /// For kernels that are `tiled`.
  const simd::Tiling* tiling = nullptr;
  /// The elements at either end that are zero in every row, and may be left out.
  int64_t leading_zeros = 0;
  int64_t trailing_zeros = 0;
};

/// The offset of each position of `loops`.
std::vector<int64_t> offsets_of(const Loops& loops);

/// A [depth, columns] matrix as strips of at most `simd::kMaxPanel` columns. A strip is one panel
/// or a few, each of them dense and a whole number of vectors wide.
class Packing {
 public:
  /// Panels are as wide as the product kernels like them, unless `panel_vectors` is given.
  Packing(const Machine& machine, int64_t depth, int64_t columns,
          std::optional<int> panel_vectors = {})
      : Packing(machine.product, depth, columns, panel_vectors) {}
  Packing(const simd::ProductKernels& kernels, int64_t depth, int64_t columns,
          std::optional<int> panel_vectors = {});

  /// With narrower strips, if that lets each thread fetch an equal share of large weights.
  Packing shared_by(int threads) const;
  /// With the same strips.
  Packing with_depth(int64_t depth) const;

  bool tiled() const { return kernels_.tiled; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  /// In floats.
  int64_t size() const;

  int64_t strips() const { return strips_.count; }
  int64_t first_column(int64_t strip) const;
  int64_t width(int64_t strip) const;
  int64_t padded_width(int64_t strip) const;
  int64_t offset(int64_t strip) const { return first_column(strip) * depth_; }
  /// The columns of a full panel.
  int64_t panel_width() const { return panel_width_; }

  /// Fills the strip at `to` from its first column on, in a matrix whose rows `rows` walks.
  void pack(const float* from, const Loops& rows, int64_t column_step, int64_t strip,
            float* to) const;
  /// Multiplies `rows` by the strip at `weights`. The sink starts at the strip's first column.
  void multiply(const Rows& rows, int64_t strip, const float* weights,
                const simd::Sink& sink) const;
  void multiply_panel(const Rows& rows, const float* weights, int64_t columns,
                      const simd::Sink& sink) const;

  /// The time of a product with `rows` rows on one core, at the peak rate.
  double cycles(int64_t rows) const;
  /// The rows that should meet one strip before the next strip has its turn.
  int64_t block_rows() const;

 private:
  const simd::ProductKernels& kernels_;
  int64_t depth_;
  int64_t columns_;
  int64_t panel_width_;
  /// The columns in a unit of `strips_`.
  int64_t unit_;
  Cut strips_;
};

/// Fetching a strip costs about as much as multiplying this many rows by it.
constexpr double kFetchRows = 12;

/// No block has more rows.
constexpr int64_t kMostBlockRows = 264;

/// The time that `cycles` of arithmetic take while `floats` of weights stream in from memory.
double with_streaming(double cycles, int64_t floats);

}  // namespace conrod::cpu
