#pragma once

#include <algorithm>
#include <array>

namespace conrod::reference {

struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  Box(const float* numbers, bool centred) {
    for (int axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      low[axis] = centred ? a - b / 2 : std::min(a, b);
      high[axis] = centred ? a + b / 2 : std::max(a, b);
    }
  }
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

/// Intersection over union.
inline float overlap(const Box& a, const Box& b) {
  float shared = 1;
  for (int axis = 0; axis < 2; ++axis) {
    shared *=
        std::max(std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]), 0.F);
  }
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

}  // namespace conrod::reference
