// Winograd's minimal filtering algorithms along one axis.
#pragma once

#include <vector>

namespace conrod::cpu {

/// `side` outputs of a filter from one product at each of a few points:
/// outputs = output * ((filter * taps) . (input * inputs)).
struct Scheme {
  using Matrix = std::vector<std::vector<float>>;

  /// F(2, 3) or F(4, 3); or for a side of 1, the trivial scheme of a filter with one tap.
  static const Scheme& with_side(int side);

  int side() const { return static_cast<int>(output.size()); }
  int points() const { return static_cast<int>(input.size()); }

  Matrix input;
  Matrix filter;
  Matrix output;
  /// Gives the taps back from the transformed filter.
  Matrix unfilter;
};

/// The Kronecker product: the transform that applies `outer` and `inner` along two axes.
Scheme::Matrix nested(const Scheme::Matrix& outer, const Scheme::Matrix& inner);

}  // namespace conrod::cpu
