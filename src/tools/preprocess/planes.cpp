#include "tools/preprocess/planes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace conrod::tools {
namespace {

bool is_flat_line(const Planes& planes, Planes::Axis axis, int64_t line, int64_t like) {
  const Planes rows = axis == Planes::kRows ? planes : planes.transposed();
  for (int64_t frame = 0; frame < rows.sizes[Planes::kFrames]; ++frame) {
    for (int64_t c = 0; c < rows.sizes[Planes::kChannels]; ++c) {
      for (int64_t x = 0; x < rows.sizes[Planes::kColumns]; ++x) {
        if (rows.at(frame, c, line, x) != rows.at(0, c, like, 0)) return false;
      }
    }
  }
  return true;
}

}  // namespace

Planes::Planes(const float* first, const Shape& shape, std::string_view layout) : data(first) {
  const Shape strides = dense_strides(shape);
  const std::string_view letters = layout.find('t') < layout.size() ? "tchw" : "nchw";
  for (size_t i = 0; i < letters.size(); ++i) {
    const size_t axis = layout.find(letters[i]);
    sizes[i] = axis < layout.size() ? shape[axis] : 1;
    steps[i] = axis < layout.size() ? strides[axis] : 0;
  }
}

Planes Planes::part(Axis axis, int64_t start, int64_t count) const {
  Planes result = *this;
  result.data += start * steps[axis];
  result.sizes[axis] = count;
  return result;
}

Planes Planes::flipped(Axis axis) const {
  Planes result = part(axis, sizes[axis] - 1, sizes[axis]);
  result.steps[axis] = -steps[axis];
  return result;
}

Planes Planes::transposed() const {
  Planes result = *this;
  std::swap(result.sizes[kRows], result.sizes[kColumns]);
  std::swap(result.steps[kRows], result.steps[kColumns]);
  return result;
}

Planes Margins::inside(const Planes& planes) const {
  const auto cut = [&](const Planes& from, Planes::Axis axis, int i) {
    return from.part(axis, before[i], from.sizes[axis] - before[i] - after[i]);
  };
  return cut(cut(planes, Planes::kRows, 0), Planes::kColumns, 1);
}

Margins margins_of(const Planes& planes) {
  Margins margins = {};
  for (int i = 0; i < 2; ++i) {
    const auto axis = i == 0 ? Planes::kRows : Planes::kColumns;
    const int64_t last = planes.sizes[axis] - 1;
    int64_t& before = margins.before[i];
    int64_t& after = margins.after[i];
    while (before <= last && is_flat_line(planes, axis, before, 0)) ++before;
    while (before + after <= last && is_flat_line(planes, axis, last - after, last)) ++after;
    if (before + after > last) before = after = 0;
  }
  return margins;
}

Summed::Summed(const Planes& planes, int64_t frame, int64_t channel)
    : height_(planes.sizes[Planes::kRows]),
      width_(planes.sizes[Planes::kColumns]),
      sums_((height_ + 1) * (width_ + 1)) {
  add(planes, frame, channel, 1);
}

Summed::Summed(const Planes& planes, int64_t frame)
    : height_(planes.sizes[Planes::kRows]),
      width_(planes.sizes[Planes::kColumns]),
      sums_((height_ + 1) * (width_ + 1)) {
  std::vector<double> values(height_ * width_);
  for (int64_t c = 0; c < planes.sizes[Planes::kChannels]; ++c) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = planes.at(frame, c, i / width_, i % width_);
    }
    const double deviation = spread_of(values).deviation;
    if (deviation > 0) add(planes, frame, c, 1 / deviation);
  }
}

void Summed::add(const Planes& planes, int64_t frame, int64_t channel, double weight) {
  std::vector<double> above(width_);
  for (int64_t y = 0; y < height_; ++y) {
    double left = 0;
    for (int64_t x = 0; x < width_; ++x) {
      left += weight * planes.at(frame, channel, y, x);
      sums_[(y + 1) * (width_ + 1) + x + 1] += above[x] += left;
    }
  }
}

double Summed::sum_to(double y, double x) const {
  const int64_t row = std::clamp<int64_t>(static_cast<int64_t>(y), 0, height_ - 1);
  const int64_t column = std::clamp<int64_t>(static_cast<int64_t>(x), 0, width_ - 1);
  const auto across = [&](int64_t line) {
    const double* at = &sums_[line * (width_ + 1) + column];
    return at[0] + (at[1] - at[0]) * (x - static_cast<double>(column));
  };
  return across(row) + (across(row + 1) - across(row)) * (y - static_cast<double>(row));
}

Thumbnail Summed::thumbnail(const Region& region, int64_t cells) const {
  const double tall = (region[0].end - region[0].start) * height_ / cells;
  const double wide = (region[1].end - region[1].start) * width_ / cells;
  std::vector<double> corners;
  for (int64_t y = 0; y <= cells; ++y) {
    for (int64_t x = 0; x <= cells; ++x) {
      corners.push_back(
          sum_to(region[0].start * height_ + y * tall, region[1].start * width_ + x * wide));
    }
  }
  Thumbnail means;
  for (int64_t i = 0; i < cells * cells; ++i) {
    const double* top = &corners[i / cells * (cells + 1) + i % cells];
    const double* bottom = top + cells + 1;
    means.push_back((bottom[1] - bottom[0] - top[1] + top[0]) / (tall * wide));
  }
  return means;
}

Spread spread_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double x : values) squares += (x - mean) * (x - mean);
  const double deviation = std::sqrt(squares / count);
  // What is left of a flat picture is the rounding of its sums.
  return {mean, deviation > 1e-8 * std::abs(mean) ? deviation : 0};
}

double mismatch(std::span<const double> a, std::span<const double> b) {
  const Spread first = spread_of(a);
  const Spread second = spread_of(b);
  if (first.deviation == 0 || second.deviation == 0) {
    return first.deviation == second.deviation ? 0 : 1;
  }
  double products = 0;
  for (size_t i = 0; i < a.size(); ++i) products += (a[i] - first.mean) * (b[i] - second.mean);
  return std::max(0.0, 1 - products / (a.size() * first.deviation * second.deviation));
}

}  // namespace conrod::tools
