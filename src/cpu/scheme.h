// Winograd's minimal filtering algorithms along one axis, by Cook and Toom's construction.
#pragma once

#include <cstdint>
#include <vector>

namespace conrod::cpu {

using Matrix = std::vector<std::vector<float>>;

/// The Kronecker product: the transform that applies `outer` and `inner` along two axes.
Matrix nested(const Matrix& outer, const Matrix& inner);

/// `side` outputs of a filter from a few products. A filter with a stride is the sum of one filter
/// for each phase of its input, and they all share the transforms:
/// outputs = output * sum over the phases of (filter * taps) . (input * the phase's inputs).
struct Scheme {
  /// With a `side` of 1, nothing is transformed, and each tap is a phase.
  Scheme(int side, int64_t taps, int64_t stride = 1);

  int side() const { return static_cast<int>(output.size()); }
  int points() const { return static_cast<int>(input.size()); }

  /// One product.
  struct Term {
    int point;
    int64_t phase;
  };

  int64_t phases;
  /// By point. A phase with fewer taps than the others has none at the last.
  std::vector<Term> terms;
  /// [point][input of a phase] and [output][point].
  Matrix input;
  Matrix output;
  /// Both [term][tap]. The second gives the taps back from the transformed filter.
  Matrix filter;
  Matrix unfilter;
};

}  // namespace conrod::cpu
