#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/program.h"
#include "base/tensor.h"

namespace conrod::tools {

bool has_video_extension(std::string_view path);

/// The frames of a video file, from the ffmpeg program. An error gives the reason alone.
class Video {
 public:
  explicit Video(std::string path);

  /// Each frame once, upright, as uint8 [height, width, 3] in RGB.
  std::optional<Tensor> next();

 private:
  std::optional<std::string> read_line();
  void finish();

  std::string path_;
  std::unique_ptr<Program> ffmpeg_;
  int64_t frames_ = 0;
};

}  // namespace conrod::tools
