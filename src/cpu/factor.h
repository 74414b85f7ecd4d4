#pragma once

#include "cpu/packing.h"

namespace conrod::cpu {

/// A right-hand side that is packed anew in each run, such as one head's keys or values. With
/// `halves`, both sides are rounded to BFloat16 and multiplied on tile registers.
class Factor {
 public:
  /// No left-hand side has more.
  static constexpr int64_t kMostRows = 64;

  /// The spans count the matrix's rows and columns, and step through its memory.
  Factor(const Machine& machine, bool halves, simd::Span depth, simd::Span columns);

  const Packing& packing() const { return packing_; }
  /// The room that the other two functions need.
  int64_t spare_floats() const { return halves_ != nullptr ? kMostRows * pitch_ : 0; }

  void pack(const float* from, float* packed, float* spare) const;
  void multiply(const float* in, simd::Span rows, const float* packed, const simd::Sink& sink,
                float* spare) const;

 private:
  void pair_rows(const float* from, int64_t strip, float* to) const;

  const simd::HalfKernels* halves_;
  simd::Span depth_;
  int64_t column_step_;
  Packing packing_;
  /// The packing's rows in the source, or in a narrowed copy of one strip.
  Loops rows_;
  /// That of rows of words in the spare room.
  int64_t pitch_;
};

}  // namespace conrod::cpu
