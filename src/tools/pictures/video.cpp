#include "tools/pictures/video.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/text.h"
#include "tools/text_file.h"

namespace conrod::tools {
namespace {

/// Formats that hold their own frames. A playlist could make ffmpeg read other files.
constexpr const char* kFormats =
    "asf,avi,flv,gif,h264,hevc,ivf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,ogg,yuv4mpegpipe";

std::vector<std::string> ffmpeg_arguments(const std::string& path) {
  // With "file:" in front, no name is an option or another protocol. PPM tells each frame's size.
  return {"ffmpeg",
          "-nostdin",
          "-loglevel",
          "error",
          "-protocol_whitelist",
          "file",
          "-format_whitelist",
          kFormats,
          "-i",
          "file:" + path,
          "-map",
          "0:V:0",
          "-fps_mode",
          "passthrough",
          "-pix_fmt",
          "rgb24",
          "-codec:v",
          "ppm",
          "-f",
          "image2pipe",
          "pipe:1"};
}

std::string first_lines(std::string_view complaints) {
  constexpr size_t kMost = 3;
  std::vector<std::string_view> lines = lines_of(complaints);
  lines.resize(std::min(lines.size(), kMost));
  return join(lines, "", [](std::string_view line) { return "\n  ffmpeg: " + printable(line); });
}

}  // namespace

bool has_video_extension(std::string_view path) {
  constexpr std::array kExtensions = {".264",   ".265",  ".3gp",  ".avi",  ".flv",  ".gif",
                                      ".h264",  ".h265", ".hevc", ".ivf",  ".m2ts", ".m4v",
                                      ".mjpeg", ".mkv",  ".mov",  ".mp4",  ".mpeg", ".mpg",
                                      ".mts",   ".ogv",  ".ts",   ".webm", ".wmv",  ".y4m"};
  return std::ranges::any_of(kExtensions, [&](auto end) { return has_extension(path, end); });
}

Video::Video(std::string path) : path_(std::move(path)) {
  CONROD_CHECK(file_exists(path_), "there is no such file");
  ffmpeg_ = Program::start(ffmpeg_arguments(path_));
  CONROD_CHECK(ffmpeg_,
               "video is read by the ffmpeg program, which is not on the PATH\n"
               "  install it, as with apt install ffmpeg, or give a folder of frames");
}

std::optional<std::string> Video::read_line() {
  std::string line;
  for (char letter = 0; ffmpeg_->read({&letter, 1}); line += letter) {
    if (letter == '\n') return line;
  }
  return std::nullopt;
}

std::optional<Tensor> Video::next() {
  if (!ffmpeg_) return std::nullopt;
  const auto magic = read_line();
  const auto size = read_line();
  if (read_line()) {
    const std::vector<std::string_view> sides = parts_of(*size, " ");
    CONROD_CHECK(
        magic == "P6" && sides.size() == 2 && integer_in(sides[0]) > 0 && integer_in(sides[1]) > 0,
        "ffmpeg gave something other than frames");
    Tensor frame(DType::UInt8, {*integer_in(sides[1]), *integer_in(sides[0]), 3});
    if (ffmpeg_->read(frame.values<char>())) {
      ++frames_;
      return frame;
    }
  }
  finish();
  return std::nullopt;
}

void Video::finish() {
  const auto [succeeded, complaints] = ffmpeg_->finish();
  ffmpeg_.reset();
  CONROD_CHECK(succeeded && frames_ > 0, "ffmpeg {}{}",
               frames_ == 0 ? "finds no frames in it" : fmt::format("fails at frame {}", frames_),
               first_lines(complaints));
  if (complaints.empty()) return;
  note(fmt::format("{} is damaged, so its {} frames may be flawed or too few{}", in_quotes(path_),
                   frames_, first_lines(complaints)));
}

}  // namespace conrod::tools
