#pragma once

#include <array>
#include <optional>

#include "cpu/geometry.h"

namespace conrod::cpu {

/// Output pixels, by batch, depth, height and width.
struct Box {
  std::array<int64_t, 4> first;
  std::array<int64_t, 4> size;
};

/// Where a box's windows lie along one axis, in floats.
struct Steps {
  int64_t output = 0;
  int64_t tap = 0;
};

/// How a pixel's channels lie in a stage of words: each group's in `per_group` of them.
struct Words {
  int64_t groups;
  int64_t per_group;
  int64_t pitch;
  /// Set if the input is of floats, and not yet of words.
  const simd::HalfKernels* halves;
};

/// A copy of the input under a box, with zeros in place of the padding. A frame is
/// [channel][height][width] if the input is planar, and otherwise [height][width][channel].
class Stage {
 public:
  /// Unless it `pads_depth`, a box is one frame deep, and frames in the padding stay unwritten.
  Stage(const Geometry& geometry, const Box& largest, bool planar, bool pads_depth,
        std::optional<Words> words = {});

  int64_t size() const { return size_; }
  const std::array<Steps, 4>& steps() const { return steps_; }
  int64_t channel_step() const { return channel_step_; }

  void fill(const float* input, const Box& box, float* stage) const;

 private:
  int64_t extent(int axis, int64_t count) const;
  /// The input offset of position `at` of the stage, unless that lies in the padding.
  std::optional<int64_t> source(int axis, const Box& box, int64_t at) const;
  /// A null `line` is all padding.
  void fill_line(const float* line, const Box& box, float* to) const;
  /// Copies the line's `positions` from `origin` on, with zeros in the rest of `room` floats.
  void fill_run(const float* line, int64_t origin, simd::Span positions, float* to,
                int64_t room) const;
  void fill_words(const float* from, simd::Span run, float* to) const;

  Geometry geometry_;
  Box largest_;
  bool planar_;
  bool pads_depth_;
  std::optional<Words> words_;
  /// Whether an axis holds each tap's positions in turn, since the window skips most of its span.
  std::array<bool, 4> by_tap_{};
  std::array<Steps, 4> steps_;
  std::array<int64_t, 4> pitches_{};
  int64_t channel_step_ = 1;
  int64_t size_;
};

}  // namespace conrod::cpu
