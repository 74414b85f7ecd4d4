#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tools/pictures/video.h"

namespace conrod::tools {

struct Sampling {
  int64_t length = 1;
  /// As in `Recipe`.
  int64_t stride = 1;
  int64_t subsample = 0;
};

struct Clip {
  std::vector<Tensor> frames;
  /// The numbers of its first and last frame, from 0.
  int64_t first;
  int64_t last;
};

/// A window that slides over a video, or over pictures that are a video's frames. It holds no more
/// frames than one clip has. An error names the file.
class Clips {
 public:
  /// `paths` are one video, or pictures. `name` stands for them in notes.
  Clips(std::vector<std::string> paths, std::string name, Sampling sampling);

  std::optional<Clip> next();

 private:
  std::optional<Tensor> next_frame();
  std::optional<Clip> finish();

  std::vector<std::string> paths_;
  std::string name_;
  Sampling sampling_;
  std::optional<Video> video_;
  std::deque<Tensor> window_;
  Shape frame_shape_;
  int64_t frames_read_ = 0;
  int64_t clips_ = 0;
  int64_t frames_used_ = 0;
  bool ended_ = false;
};

}  // namespace conrod::tools
