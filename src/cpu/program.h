// Running a group's formula on floats, a block at a time.
#pragma once

#include <optional>
#include <vector>

#include "cpu/loops.h"
#include "cpu/recipe.h"

namespace conrod::cpu {

/// A formula on float32 and Bool values, as calls to vector kernels. The values in between stay in
/// the first-level cache.
class Program {
 public:
  static bool accepts(const plan::Group& group, const Machine& machine);

  /// `grid` has the strides that `Problem::strides` gives. The value of step `stored`, if any, is
  /// read from the output.
  Program(const Problem& problem, Grid grid, std::optional<int> stored);

  const Grid& grid() const { return grid_; }
  /// The block's rows must be evenly spaced in all operands.
  void run(const plan::Arguments& arguments, const Block& block) const;
  /// Covers the whole grid, in parallel.
  void run(const plan::Arguments& arguments, Machine& machine) const;

 private:
  struct Instruction {
    /// With neither a map nor an operand, it gives `value`.
    simd::Map map = nullptr;
    /// The steps, and later the slots, that the map reads.
    std::vector<int> arguments;
    int operand = -1;
    DType dtype = DType::Float32;
    float value = 0;
    int slot = 0;
  };
  using Instructions = std::vector<Instruction>;

  static std::optional<Instruction> translate(const plan::Group& group, int number,
                                              const Machine& machine);
  static std::optional<Instructions> compile(const plan::Group& group, const Machine& machine,
                                             std::optional<int> stored);
  void run_small(const plan::Arguments& arguments, const Block& block) const;

  Grid grid_;
  Instructions instructions_;
  DType output_type_;
};

/// The formula that follows a contraction. Its first steps happen in the kernel's registers, as
/// far as a `Sink` can express them, and the rest are applied to the output in place.
class Epilogue {
 public:
  /// The output's columns lie along `column_axis`, and its other axes count the rows. A sink serves
  /// `span` rows, from a multiple of `span` on.
  Epilogue(const Problem& problem, int column_axis, int64_t span);

  simd::Sink sink(const plan::Arguments& arguments, int64_t row = 0) const;
  /// Call it on each block once its sums are complete.
  void finish(const plan::Arguments& arguments, const Block& block) const;
  void finish_all(const plan::Arguments& arguments, Machine& machine) const;

 private:
  /// An operand whose rows are evenly spaced within a span.
  struct Linear {
    int operand;
    int64_t pitch;
  };
  std::optional<Linear> linear(const Problem& problem, int operand, int64_t span) const;
  bool absorb(const Problem& problem, ir::Fn fn, const plan::Formula::Step& other, int64_t span);

  std::vector<int> row_axes_;
  Grid grid_;
  Linear output_;
  std::optional<Linear> bias_;
  std::optional<Linear> addend_;
  float low_ = -simd::kInfinity;
  float high_ = simd::kInfinity;
  std::optional<Program> rest_;
};

}  // namespace conrod::cpu
