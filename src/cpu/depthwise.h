// Convolution with one filter for each channel.
#pragma once

#include "cpu/contraction.h"
#include "cpu/epilogue.h"
#include "cpu/geometry.h"

namespace conrod::cpu {

/// Computes any lines of a depthwise convolution's output.
class DepthwiseLines {
 public:
  DepthwiseLines(const Problem& problem, bool prefetches);

  const Geometry& geometry() const { return geometry_; }
  /// The block's rows are lines of one frame, and its first column a multiple of `simd::kMaxLanes`.
  void run(const plan::Arguments& arguments, const float* weights, const Block& block) const;

 private:
  const Machine& machine_;
  Geometry geometry_;
  Epilogue epilogue_;
  bool prefetches_;
};

/// One launch for a pointwise convolution and the depthwise one that alone reads its result, or
/// null. `weights` are those of the first.
LaunchPtr bind_expansion(const Problem& pointwise, const Weights& weights,
                         const Problem& depthwise);

}  // namespace conrod::cpu
