#include "cpu/scheme.h"

#include <cmath>
#include <span>

#include "base/arithmetic.h"
#include "cpu/simd/kernels.h"

namespace conrod::cpu {
namespace {

/// Pairs of opposite points around 1 lose the fewest digits.
std::vector<double> finite_points(int64_t count) {
  std::vector<double> points(count % 2, 0);
  const std::array<std::vector<double>, simd::kMostPoints / 2> sizes = {
      {{}, {1}, {simd::kNearPoint, simd::kFarPoint}, {0.5, 1, 2}}};
  for (const double size : sizes.at(count / 2)) points.insert(points.end(), {size, -size});
  return points;
}

/// The polynomial whose roots are the points, except for the one at `skipped`.
struct Basis {
  Basis(std::span<const double> points, size_t skipped) {
    for (size_t i = 0; i < points.size(); ++i) {
      if (i == skipped) continue;
      coefficients.insert(coefficients.begin(), 0);
      for (size_t k = 0; k + 1 < coefficients.size(); ++k)
        coefficients[k] -= points[i] * coefficients[k + 1];
      if (skipped < points.size()) value *= points[skipped] - points[i];
    }
  }

  /// The constant one first.
  std::vector<double> coefficients = {1};
  /// At the point that was skipped.
  double value = 1;
};

}  // namespace

Matrix nested(const Matrix& outer, const Matrix& inner) {
  Matrix result;
  for (const auto& outer_row : outer) {
    for (const auto& inner_row : inner) {
      std::vector<float>& row = result.emplace_back();
      for (const float x : outer_row) {
        for (const float y : inner_row) row.push_back(x * y);
      }
    }
  }
  return result;
}

Scheme::Scheme(int side, int64_t taps, int64_t stride)
    : phases(side == 1 ? taps : stride), output(side) {
  const int64_t longest = ceil_div(taps, phases);
  const std::vector<double> points = finite_points(side + longest - 2);
  for (int point = 0; point <= std::ssize(points); ++point) {
    // At infinity, a polynomial's value is its highest coefficient.
    const bool infinite = point == std::ssize(points);
    const auto power = [&](int64_t exponent, int64_t count) {
      return infinite ? static_cast<double>(exponent == count - 1)
                      : std::pow(points[point], exponent);
    };
    const Basis basis(points, point);
    input.emplace_back(basis.coefficients.begin(), basis.coefficients.end())
        .resize(points.size() + 1);
    for (int i = 0; i < side; ++i) output[i].push_back(static_cast<float>(power(i, side)));

    // The values at the first few points fix a phase's taps.
    const Basis interpolant({points.data(), side == 1 ? 0 : static_cast<size_t>(longest)}, point);
    const double share = point < longest ? basis.value / interpolant.value : 0;
    for (int64_t phase = 0; phase < phases; ++phase) {
      if (infinite && phase + (longest - 1) * phases >= taps) continue;
      terms.push_back({point, phase});
      filter.emplace_back(taps);
      unfilter.emplace_back(taps);
      for (int64_t tap = phase; tap < taps; tap += phases) {
        filter.back()[tap] = static_cast<float>(power(tap / phases, longest) / basis.value);
        unfilter.back()[tap] = static_cast<float>(share * interpolant.coefficients[tap / phases]);
      }
    }
  }
}

}  // namespace conrod::cpu
