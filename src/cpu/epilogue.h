#pragma once

#include <optional>
#include <vector>

#include "cpu/program.h"

namespace conrod::cpu {

int anchor_step(const std::vector<plan::Formula::Step>& steps);
/// The step that uses the value of step `number`, if nothing else does.
std::optional<int> only_user(const std::vector<plan::Formula::Step>& steps, int number);
std::vector<int> axes_but(int rank, int axis);

/// The formula that follows a contraction. Its first steps happen in the kernel's registers, as
/// far as a `Sink` can express them, and the rest are applied to the output in place.
class Epilogue {
 public:
  /// The output's columns lie along `column_axis`, and its other axes count the rows. A sink serves
  /// `span` rows, from a multiple of `span` on.
  Epilogue(const Problem& problem, int column_axis, int64_t span);

  simd::Sink sink(const plan::Arguments& arguments, int64_t row = 0) const;
  /// Whether steps remain that cannot work in place, since the output is too narrow for their
  /// input. A block's sums must then go to rows that lie `simd::kMaxPanel` apart.
  bool needs_room() const { return rest_ && output_.in_halves; }
  /// Call it on each block once its sums are complete.
  void finish(const plan::Arguments& arguments, const Block& block,
              const float* room = nullptr) const;
  void finish_all(const plan::Arguments& arguments, Machine& machine) const;

 private:
  /// An operand whose rows are evenly spaced within a span.
  struct Linear {
    int operand;
    /// In floats, or in words of two halves.
    int64_t pitch;
    bool in_halves;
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
