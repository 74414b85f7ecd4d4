#include "plan/strides.h"

#include <algorithm>
#include <cstdlib>

namespace conrod::plan {
namespace {

bool divides(const ir::Dim& divisor, const ir::Dim& dim) { return dim / divisor * divisor == dim; }

}  // namespace

ir::Dims strides_in_order(const ir::Dims& shape, const ir::Axes& order) {
  ir::Dims strides(shape.size(), 0);
  ir::Dim stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] != 1) strides[*axis] = stride;
    stride = stride * shape[*axis];
  }
  return strides;
}

ir::Axes order_of(const ir::Dims& shape, const ir::Dims& strides, const ir::Binding& typical) {
  const Shape steps = ir::evaluate(strides, typical);
  ir::Axes order = row_major(static_cast<int>(shape.size()));
  // Axes with no stride of their own keep their places, and the others are sorted around them.
  ir::Axes placed = order;
  std::erase_if(placed, [&](int axis) { return shape[axis] == 1 || steps[axis] == 0; });
  ir::Axes sorted = placed;
  std::ranges::stable_sort(sorted, std::greater(), [&](int axis) { return std::abs(steps[axis]); });
  for (size_t i = 0; i < placed.size(); ++i) order[placed[i]] = sorted[i];
  return order;
}

std::optional<ir::Dims> reshaped_strides(const ir::Dims& from, const ir::Dims& strides,
                                         const ir::Dims& to) {
  // Runs of axes that step evenly through memory, innermost first. A new axis must lie in one.
  struct Run {
    ir::Dim size;
    ir::Dim stride;
  };
  std::vector<Run> runs;
  for (size_t axis = from.size(); axis-- > 0;) {
    if (from[axis] == 1) continue;
    if (!runs.empty() && strides[axis] == runs.back().stride * runs.back().size) {
      runs.back().size = runs.back().size * from[axis];
    } else {
      runs.push_back({from[axis], strides[axis]});
    }
  }
  if (runs.empty()) runs.push_back({1, 1});

  ir::Dims result(to.size(), 0);
  auto run = runs.begin();
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    // The counts are required to match, so the last run holds whatever is left.
    const bool last = run + 1 == runs.end();
    if (!last && !divides(to[axis], run->size)) return std::nullopt;
    result[axis] = run->stride;
    *run = {run->size / to[axis], run->stride * to[axis]};
    if (!last && run->size == 1) ++run;
  }
  return result;
}

ir::Dims broadcast_strides(const ir::Dims& from, const ir::Dims& strides, const ir::Dims& to) {
  ir::Dims result(to.size(), 0);
  for (size_t axis = 0, at = to.size() - from.size(); axis < from.size(); ++axis, ++at) {
    // A size that is not provably the target's may turn out to be 1.
    const ir::Dim moves = from[axis] == to[at] ? 1 : ir::is_less(1, from[axis]);
    if (to[at] != 1) result[at] = strides[axis] * moves;
  }
  return result;
}

bool meets(const Operand& operand, Demand::Layout layout) {
  const auto adjacent = [&](int from_end) {
    const int axis = operand.rank() - from_end;
    return axis < 0 || operand.shape[axis] == 1 || operand.strides[axis] == 1;
  };
  const bool forward = std::ranges::all_of(
      operand.strides, [](const ir::Dim& stride) { return ir::proves_at_most(0, stride); });
  switch (layout) {
    case Demand::Layout::Any: return true;
    case Demand::Layout::ChannelsLast: return operand.pixel_pitch().has_value();
    case Demand::Layout::Rows: return forward && adjacent(1);
    case Demand::Layout::Matrix: return forward && (adjacent(1) || adjacent(2));
    case Demand::Layout::Dense: return operand.is_dense(row_major(operand.rank()));
  }
  return false;
}

ir::Axes order_for(Demand::Layout layout, int rank) {
  return layout == Demand::Layout::ChannelsLast ? channels_last(rank) : row_major(rank);
}

}  // namespace conrod::plan
