#include "cpu/scheme.h"

#include "cpu/simd/kernels.h"

namespace conrod::cpu {
namespace {

Scheme four_outputs() {
  const float a = simd::kNearPoint;
  const float b = simd::kFarPoint;
  const float aa = a * a;
  const float bb = b * b;
  const float near = 2 * aa * (aa - bb);
  const float far = 2 * bb * (bb - aa);
  return {.input = {{aa * bb, 0, -aa - bb, 0, 1, 0},
                    {0, -a * bb, -bb, a, 1, 0},
                    {0, a * bb, -bb, -a, 1, 0},
                    {0, -b * aa, -aa, b, 1, 0},
                    {0, b * aa, -aa, -b, 1, 0},
                    {0, aa * bb, 0, -aa - bb, 0, 1}},
          .filter = {{1 / (aa * bb), 0, 0},
                     {1 / near, a / near, aa / near},
                     {1 / near, -a / near, aa / near},
                     {1 / far, b / far, bb / far},
                     {1 / far, -b / far, bb / far},
                     {0, 0, 1}},
          .output = {{1, 1, 1, 1, 1, 0},
                     {0, a, -a, b, -b, 0},
                     {0, aa, aa, bb, bb, 0},
                     {0, aa * a, -aa * a, bb * b, -bb * b, 1}},
          .unfilter = {{aa * bb, 0, 0, 0, 0, 0},
                       {0, near / (2 * a), -near / (2 * a), 0, 0, 0},
                       {0, 0, 0, 0, 0, 1}}};
}

}  // namespace

const Scheme& Scheme::with_side(int side) {
  static const std::array<Scheme, 3> schemes = {
      Scheme{{{1}}, {{1}}, {{1}}, {{1}}},
      Scheme{.input = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
             .filter = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
             .output = {{1, 1, 1, 0}, {0, 1, -1, 1}},
             .unfilter = {{1, 0, 0, 0}, {0, 1, -1, 0}, {0, 0, 0, 1}}},
      four_outputs()};
  return schemes.at(side / 2);
}

Scheme::Matrix nested(const Scheme::Matrix& outer, const Scheme::Matrix& inner) {
  Scheme::Matrix result;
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

}  // namespace conrod::cpu
