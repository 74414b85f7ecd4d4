// Running a group's formula on floats, a block at a time.
#pragma once

#include <optional>
#include <vector>

#include "cpu/loops.h"
#include "cpu/recipe.h"

namespace conrod::cpu {

/// A formula on float32, Bool, bytes and some Int32, as calls to vector kernels. The values in
/// between stay in the first-level cache.
class Program {
 public:
  static bool accepts(const plan::Group& group, const Machine& machine);

  /// `grid` has the strides that `Problem::strides` gives. The value of step `stored`, if any, is
  /// read from the output.
  Program(const Problem& problem, Grid grid, std::optional<int> stored);

  const Grid& grid() const { return grid_; }
  /// The block's rows must be evenly spaced in all operands. The stored step's values may lie in
  /// `room` instead, in rows that are `simd::kMaxPanel` apart.
  void run(const plan::Arguments& arguments, const Block& block, const float* room = nullptr) const;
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
  void run_small(const plan::Arguments& arguments, const Block& block, const float* room) const;

  Grid grid_;
  Instructions instructions_;
  DType output_type_;
  const simd::MapKernels& map_;
  const simd::HalfKernels* halves_;
};

}  // namespace conrod::cpu
