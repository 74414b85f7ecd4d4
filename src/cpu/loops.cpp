#include "cpu/loops.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"

namespace conrod::cpu {
namespace {

using Quad = uint32_t __attribute__((vector_size(16)));

void transpose_quads(const uint32_t* from, int64_t from_step, uint32_t* to, int64_t to_step) {
  const auto in = [&](int i) {
    Quad value;
    std::memcpy(&value, from + i * from_step, sizeof value);
    return value;
  };
  const auto out = [&](int i, Quad value) { std::memcpy(to + i * to_step, &value, sizeof value); };
  const Quad low01 = __builtin_shufflevector(in(0), in(1), 0, 4, 1, 5);
  const Quad high01 = __builtin_shufflevector(in(0), in(1), 2, 6, 3, 7);
  const Quad low23 = __builtin_shufflevector(in(2), in(3), 0, 4, 1, 5);
  const Quad high23 = __builtin_shufflevector(in(2), in(3), 2, 6, 3, 7);
  out(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
  out(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
  out(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
  out(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
}

template <int Size>
void copy_elements(Strided<const void> from, Strided<void> to, const Block& block) {
  for (int64_t row = block.row; row < block.row + block.rows; ++row) {
    const char* in = static_cast<const char*>(from.data) + row * from.row_step * Size;
    char* out = static_cast<char*>(to.data) + row * to.row_step * Size;
    for (int64_t column = block.column; column < block.column + block.columns; ++column) {
      std::memcpy(out + column * to.column_step * Size, in + column * from.column_step * Size,
                  Size);
    }
  }
}

/// For words that are adjacent down the columns of `from` and along the rows of `to`.
void transpose_words(Strided<const void> from, Strided<void> to, int64_t rows, int64_t columns) {
  constexpr int64_t kLine = 16;  // so that whole cache lines are written
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_columns = columns / 4 * 4;
  const auto* in = static_cast<const uint32_t*>(from.data);
  auto* out = static_cast<uint32_t*>(to.data);
  for (int64_t band = 0; band < whole_columns; band += kLine) {
    const int64_t end = std::min(band + kLine, whole_columns);
    for (int64_t row = 0; row < whole_rows; row += 4) {
      for (int64_t column = band; column < end; column += 4) {
        transpose_quads(in + row + column * from.column_step, from.column_step,
                        out + row * to.row_step + column, to.row_step);
      }
    }
  }
  copy_elements<4>({from.data, from.column_step, 1}, {to.data, 1, to.row_step},
                   {whole_columns, columns - whole_columns, 0, whole_rows});
  copy_elements<4>(from, to, {whole_rows, rows - whole_rows, 0, columns});
}

}  // namespace

Loops::Loops(const Shape& shape, const std::vector<Shape>& strides, const std::vector<int>& axes) {
  for (const int axis : axes) {
    if (shape[axis] == 1) continue;
    Level level{shape[axis]};
    for (const Shape& operand : strides) level.steps.push_back(operand[axis]);
    count_ *= level.size;
    const auto continues = [&](int64_t outer, int64_t inner) {
      return outer == inner * level.size;
    };
    if (!levels_.empty() && std::ranges::equal(levels_.back().steps, level.steps, continues)) {
      level.size *= levels_.back().size;
      levels_.pop_back();
    }
    levels_.push_back(std::move(level));
  }
  // A loop that never steps may as well be contiguous.
  if (levels_.empty()) levels_.push_back({1, Shape(strides.size(), 1)});
}

int64_t Loops::offset(int64_t index, int operand) const {
  int64_t offset = 0;
  for (size_t level = levels_.size() - 1; level > 0; --level) {
    offset += index % levels_[level].size * levels_[level].steps[operand];
    index /= levels_[level].size;
  }
  return offset + index * levels_[0].steps[operand];
}

Loops Loops::take_inner() {
  Loops taken = *this;
  taken.levels_ = {levels_.back()};
  taken.count_ = inner();
  count_ /= inner();
  if (levels_.size() > 1) {
    levels_.pop_back();
  } else {
    levels_.back().size = 1;
  }
  return taken;
}

void Loops::put_inner(const Loops& single) {
  levels_.push_back(single.levels_.back());
  count_ *= single.count_;
}

void Loops::favour(int operand) {
  const auto found =
      std::ranges::find_if(levels_, [&](const Level& level) { return level.steps[operand] == 1; });
  if (found != levels_.end()) std::rotate(found, found + 1, levels_.end());
}

void Loops::favour_long(int64_t size) {
  const auto found = std::find_if(levels_.rbegin(), levels_.rend(),
                                  [&](const Level& level) { return level.size >= size; });
  if (found != levels_.rend()) std::rotate(levels_.rbegin(), found, found + 1);
}

void Loops::for_runs(int64_t first, int64_t count,
                     FunctionRef<void(int64_t, int64_t)> visit) const {
  for (const int64_t end = first + count; first < end;) {
    const int64_t run = std::min(end - first, inner() - first % inner());
    visit(first, run);
    first += run;
  }
}

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::vector<int> memory_order(const Shape& strides) {
  std::vector<int> axes = axis_range(0, static_cast<int>(strides.size()));
  std::ranges::stable_sort(axes, {}, [&](int axis) { return -std::abs(strides[axis]); });
  return axes;
}

Cut balanced_cut(int64_t length, int64_t most, int64_t tasks, double overhead, int threads) {
  const auto time = [&](const Cut& cut) {
    const double items = static_cast<double>(length) / static_cast<double>(cut.count);
    return static_cast<double>(ceil_div(cut.count * tasks, threads)) * (items + overhead);
  };
  Cut best = {length, ceil_div(length, std::max<int64_t>(most, 1))};
  const int64_t last = std::min(length, best.count + threads - 1);
  for (Cut cut = best; cut.count <= last; ++cut.count) {
    if (time(cut) < time(best)) best = cut;
  }
  return best;
}

Grid Grid::following_output(const Shape& shape, const std::vector<Shape>& strides) {
  Loops rows(shape, strides, memory_order(strides.back()));
  const Loops columns = rows.take_inner();
  for (int operand = 0; operand + 1 < std::ssize(strides); ++operand) {
    if (columns.step(operand) > 1) rows.favour(operand);
  }
  // Finding a tiny block would take longer than working on it.
  if (rows.inner() * columns.count() <= simd::kMaxLanes) rows.favour_long(simd::kMaxLanes);
  return {rows, columns};
}

void Grid::for_blocks(Machine& machine, double cycles_per_element,
                      FunctionRef<void(const Block&)> visit) const {
  constexpr int64_t kElements = 8192;
  constexpr int64_t kLeastRows = 16;  // a cache line of a transposed operand
  const int64_t width = std::min(
      columns.count(), round_up(kElements / std::min(rows.inner(), kLeastRows), simd::kMaxLanes));
  const int64_t height = round_up(ceil_div(kElements, width), std::min(rows.inner(), kLeastRows));
  const int64_t across = ceil_div(columns.count(), width);
  const double cycles = cycles_per_element * static_cast<double>(rows.count() * columns.count());
  machine.for_each(ceil_div(rows.count(), height) * across, cycles, [&](int64_t task, int) {
    const int64_t top = task / across * height;
    const int64_t column = task % across * width;
    rows.for_runs(top, std::min(height, rows.count() - top), [&](int64_t row, int64_t count) {
      visit({row, count, column, std::min(width, columns.count() - column)});
    });
  });
}

void copy_matrix(int64_t size, Strided<const void> from, Strided<void> to, int64_t rows,
                 int64_t columns) {
  const bool adjacent = from.column_step == 1 && to.column_step == 1;
  if (adjacent && from.row_step == columns && to.row_step == columns)
    columns *= std::exchange(rows, 1);
  if (adjacent && columns > 4) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(static_cast<char*>(to.data) + row * to.row_step * size,
                  static_cast<const char*>(from.data) + row * from.row_step * size, columns * size);
    }
    return;
  }
  if (size == 4 && from.row_step == 1 && to.column_step == 1) {
    return transpose_words(from, to, rows, columns);
  }
  if (size == 4 && from.column_step == 1 && to.row_step == 1) {
    return transpose_words({from.data, 1, from.row_step}, {to.data, to.column_step, 1}, columns,
                           rows);
  }
  with_size(size, [&](auto bytes) { copy_elements<bytes>(from, to, {0, rows, 0, columns}); });
}

}  // namespace conrod::cpu
