// Where a frame lies in the model's input. One formula serves the graph, whose sizes are known only
// in a run, and the host, which maps boxes back onto the frame.
#pragma once

#include <algorithm>
#include <array>

#include "tools/preprocess/recipe.h"

namespace conrod::tools {

/// One axis: `from` pixels are resized to `scaled`, and the model sees `to` of those from `offset`
/// on. What lies outside is padding.
template <class Int>
struct Span {
  Int from;
  Int scaled;
  Int offset;
  Int to;
};

inline int64_t like(int64_t /*other*/, int64_t number) { return number; }

/// `a / b`, with ties going to the even number as in Python.
template <class Int>
Int nearest_quotient(const Int& a, const Int& b) {
  return (a * 2 + b) / (b * 4) + (a * 2 + b * 3 - 1) / (b * 4);
}

template <class Int>
Int scaled_side(const Recipe& recipe, const std::array<Int, 2>& frame, int axis) {
  using std::max;
  using std::min;
  const Int& side = frame[axis];
  if (recipe.fit == Recipe::Fit::None) return side;
  const std::array wanted = {recipe.size->height, recipe.size->width};
  if (recipe.fit == Recipe::Fit::Stretch) return like(side, wanted[axis]);
  if (recipe.fit == Recipe::Fit::Letterbox) {
    const Int area = side * wanted[1 - axis];
    const Int& other = frame[1 - axis];
    const Int fitted = recipe.rounds_down ? area / other : nearest_quotient(area, other);
    return min(max(fitted, like(side, 1)), like(side, wanted[axis]));
  }
  Int scaled = side * wanted[0] / min(frame[0], frame[1]);
  if (recipe.longest)
    scaled = min(scaled, nearest_quotient(side * *recipe.longest, max(frame[0], frame[1])));
  return max(scaled, like(side, 1));
}

/// The size that a settled recipe cuts or pads the resized frame to.
inline std::optional<Size> window_of(const Recipe& recipe) {
  return recipe.crop || recipe.fit != Recipe::Fit::Letterbox ? recipe.crop : recipe.size;
}

/// `frame` is the height and the width, and `axis` picks one of them. `recipe` is settled.
template <class Int>
Span<Int> span_of(const Recipe& recipe, const std::array<Int, 2>& frame, int axis) {
  using std::max;
  const Int scaled = scaled_side(recipe, frame, axis);
  const Int zero = like(scaled, 0);
  const std::optional<Size> window = window_of(recipe);
  if (!window) return {frame[axis], scaled, zero, scaled};
  const Int to = like(scaled, axis == 0 ? window->height : window->width);
  if (recipe.in_corner) return {frame[axis], scaled, zero, to};
  const Int excess = max(scaled - to, zero);
  const Int cut = recipe.rounds_down ? excess / 2 : nearest_quotient(excess, like(scaled, 2));
  return {frame[axis], scaled, cut - max(to - scaled, zero) / 2, to};
}

}  // namespace conrod::tools
