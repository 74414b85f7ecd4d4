#include "tools/pictures/clips.h"

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/text.h"
#include "tools/pictures/picture.h"

namespace conrod::tools {

Clips::Clips(std::vector<std::string> paths, std::string name, Sampling sampling)
    : paths_(std::move(paths)), name_(std::move(name)), sampling_(sampling) {}

std::optional<Tensor> Clips::next_frame() {
  check_interrupt();
  const bool is_video = has_video_extension(paths_.front());
  if (!is_video && frames_read_ == std::ssize(paths_)) return std::nullopt;
  const std::string& path = paths_[is_video ? 0 : frames_read_];
  const Bytes content = is_video ? Bytes() : read_file(path);
  try {
    if (is_video && !video_) video_.emplace(path);
    std::optional<Tensor> frame = is_video ? video_->next() : decode_picture(content.view());
    if (!frame) return std::nullopt;
    if (frames_read_++ == 0) frame_shape_ = frame->shape();
    CONROD_CHECK(frame->shape() == frame_shape_,
                 "it is {}x{}, and the frames before it are {}x{}\n"
                 "  give each video's frames a folder of their own",
                 frame->shape()[0], frame->shape()[1], frame_shape_[0], frame_shape_[1]);
    return frame;
  } catch (const Error& error) {
    fail("cannot use {}: {}", in_quotes(path), error.what());
  }
}

std::optional<Clip> Clips::next() {
  if (ended_) return std::nullopt;
  const int64_t step = sampling_.subsample + 1;
  const int64_t first = clips_ * sampling_.stride * step;
  while (std::ssize(window_) < sampling_.length) {
    const int64_t number = frames_read_;
    std::optional<Tensor> frame = next_frame();
    if (!frame) return finish();
    if (number >= first && number % step == 0) window_.push_back(std::move(*frame));
  }
  Clip clip = {{window_.begin(), window_.end()}, first, frames_read_ - 1};
  window_.erase(window_.begin(), window_.begin() + std::min(sampling_.stride, sampling_.length));
  frames_used_ = frames_read_;
  ++clips_;
  return clip;
}

std::optional<Clip> Clips::finish() {
  ended_ = true;
  if (clips_ > 0) {
    if (const int64_t left = frames_read_ - frames_used_;
        sampling_.length > 1 && left > sampling_.subsample) {
      note(fmt::format("the last {} frame(s) of {} do not fill another clip", left,
                       in_quotes(name_)));
    }
    return std::nullopt;
  }
  note(fmt::format("{} gives {} frame(s) and a clip takes {}, so the last is repeated",
                   in_quotes(name_), window_.size(), sampling_.length));
  Clip clip = {
      {window_.begin(), window_.end()}, 0, (std::ssize(window_) - 1) * (sampling_.subsample + 1)};
  clip.frames.resize(sampling_.length, window_.back());
  return clip;
}

}  // namespace conrod::tools
