#include "cpu/stage.h"

#include <algorithm>
#include <utility>

#include "cpu/tiles.h"

namespace conrod::cpu {

Stage::Stage(const Geometry& geometry, const Box& largest, bool planar, bool pads_depth,
             std::optional<Words> words)
    : geometry_(geometry),
      largest_(largest),
      planar_(planar),
      pads_depth_(pads_depth),
      words_(words),
      size_(planar ? 1 : geometry.channels) {
  if (words) size_ = words->pitch;
  for (int axis = kWidth; axis >= kBatch; --axis) {
    const Slide& slide = geometry.axes[axis];
    const int64_t count = largest.size[axis];
    by_tap_[axis] = count * slide.size < slide.span(count);
    steps_[axis] = by_tap_[axis] ? Steps{size_, size_ * count}
                                 : Steps{size_ * slide.stride, size_ * slide.dilation};
    pitches_[axis] = size_;
    size_ = checked_mul(size_, extent(axis, count));
    if (axis == kWidth) size_ = round_up(size_, simd::kMaxLanes);
    if (planar && axis == kHeight) channel_step_ = std::exchange(size_, size_ * geometry.channels);
  }
}

void Stage::fill(const float* input, const Box& box, float* stage) const {
  for (int64_t n = 0; n < box.size[kBatch]; ++n) {
    const float* image = input + (box.first[kBatch] + n) * geometry_.axes[kBatch].step;
    for (int64_t d = 0; d < extent(kDepth, box.size[kDepth]); ++d) {
      const auto frame = source(kDepth, box, d);
      if (!frame && !pads_depth_) continue;
      for (int64_t h = 0; h < extent(kHeight, box.size[kHeight]); ++h) {
        const auto line = source(kHeight, box, h);
        fill_line(frame && line ? image + *frame + *line : nullptr, box,
                  stage + n * pitches_[kBatch] + d * pitches_[kDepth] + h * pitches_[kHeight]);
      }
    }
  }
}

int64_t Stage::extent(int axis, int64_t count) const {
  const Slide& slide = geometry_.axes[axis];
  return by_tap_[axis] ? largest_.size[axis] * slide.size : slide.span(count);
}

std::optional<int64_t> Stage::source(int axis, const Box& box, int64_t at) const {
  const Slide& slide = geometry_.axes[axis];
  const int64_t count = largest_.size[axis];
  if (by_tap_[axis]) at = at % count * slide.stride + at / count * slide.dilation;
  at += slide.origin(box.first[axis]);
  return at >= 0 && at < slide.in ? std::optional(at * slide.step) : std::nullopt;
}

void Stage::fill_line(const float* line, const Box& box, float* to) const {
  const Slide& slide = geometry_.axes[kWidth];
  const int64_t origin = slide.origin(box.first[kWidth]);
  if (!by_tap_[kWidth]) {
    return fill_run(line, origin, {slide.span(box.size[kWidth]), 1}, to, pitches_[kHeight]);
  }
  const int64_t room = steps_[kWidth].tap;
  for (int64_t tap = 0; tap < slide.size; ++tap) {
    fill_run(line, origin + tap * slide.dilation, {box.size[kWidth], slide.stride}, to + tap * room,
             tap + 1 < slide.size ? room : pitches_[kHeight] - tap * room);
  }
}

void Stage::fill_run(const float* line, int64_t origin, simd::Span positions, float* to,
                     int64_t room) const {
  const Slide& slide = geometry_.axes[kWidth];
  const Slide run = {
      .in = slide.in, .size = positions.count, .dilation = positions.step, .pad = -origin};
  const auto [first, count] = line != nullptr ? run.taps(0) : Slide::Taps{0, 0};
  const int64_t pitch = pitches_[kWidth];
  for (int64_t plane = 0; plane < (planar_ ? geometry_.channels : 1); ++plane) {
    float* start = to + plane * channel_step_;
    std::fill(start, start + first * pitch, 0.F);
    std::fill(start + (first + count) * pitch, start + room, 0.F);
  }
  if (count == 0) return;
  const float* from = line + (origin + first * positions.step) * slide.step;
  const int64_t step = count > 1 ? positions.step * slide.step : slide.step;
  to += first * pitch;
  if (planar_) {
    copy_matrix(sizeof(float), {from, geometry_.channel_step, step}, {to, channel_step_, 1},
                geometry_.channels, count);
  } else if (words_) {
    fill_words(from, {count, step}, to);
  } else {
    copy_matrix(sizeof(float), {from, step, 1}, {to, pitch, 1}, count, geometry_.channels);
  }
}

void Stage::fill_words(const float* from, simd::Span run, float* to) const {
  const auto [groups, per_group, pitch, halves] = words_.value();
  const int64_t channels = geometry_.channels / groups;
  const auto [pixels, step] = run;
  for (int64_t group = 0; group < groups; ++group, to += per_group) {
    const auto channel = [&](int64_t number) {
      return number < channels ? from + (group * channels + number) * geometry_.channel_step
                               : nullptr;
    };
    if (geometry_.channel_step == 1) {
      stage_words(halves, {channel(0), step, pixels, channels, to, pitch, per_group});
    } else {
      for (int64_t word = 0; word < per_group; ++word) {
        halves->pair({channel(2 * word), channel(2 * word + 1), step, pixels, to + word, pitch});
      }
    }
  }
}

}  // namespace conrod::cpu
