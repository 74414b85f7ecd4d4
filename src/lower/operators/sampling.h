// Reading between the elements of a tensor.
#pragma once

#include "lower/expr.h"

namespace conrod::lower {

enum class Filter : uint8_t { Linear, Nearest, Cubic };
/// What lies beyond the edge. `Mirror` reflects about the edge, `MirrorCentres` about the last
/// element.
enum class Beyond : uint8_t { Zeros, Edge, Mirror, MirrorCentres };

/// One of the elements that a sample blends along one axis.
struct Tap {
  /// A whole number, in the coordinate's type. It may lie outside.
  Expr place;
  /// Null for 1.
  Expr weight;
};
std::vector<Tap> taps_at(Expr coordinate, Filter filter, double cubic_a = -0.75);

/// Keys' cubic kernel.
Expr cubic_weight(Expr distance, double a);

struct SampledAxis {
  /// [N, 1, Q], in elements.
  Expr coordinate;
  /// The Int64 length of the axis. It broadcasts to the coordinates.
  Expr extent;
};

/// Samples [N, C, Q] of `x` [N, C, P], whose last axis holds a grid from `origin` on, or from its
/// start if that is null.
Expr sample(Expr x, const std::vector<SampledAxis>& axes, Filter filter, Beyond beyond,
            Expr origin = {});

/// A convolution whose taps are moved by `offsets` and weighted by `mask`, which may be null.
Expr deformed_conv(Expr x, Expr weights, Expr offsets, Expr mask, const op::Conv& conv,
                   int64_t offset_groups);

}  // namespace conrod::lower
