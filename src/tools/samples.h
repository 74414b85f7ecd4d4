// A model's inputs from files, folders and videos, one sample at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/signature.h"

namespace conrod::tools {

struct Sample {
  /// Its file, within the folder that was given. The frames of a video follow, as in "a.mp4:16-31".
  std::string name;
  Data inputs;
  /// The picture, or a clip's last frame, that it was made of.
  std::optional<Tensor> picture;
};

class SampleStream {
 public:
  /// The arguments are those of `read_inputs`. A file that gives one sample serves every sample of
  /// the others; several folders or videos go in step.
  SampleStream(engine::Signature signature, const std::vector<std::string>& arguments,
               engine::Shapes shapes = {}, engine::Shapes tuned = {});
  SampleStream(SampleStream&&) noexcept;
  SampleStream& operator=(SampleStream&&) noexcept;
  ~SampleStream();

  /// There is always a first. An error names the file.
  std::optional<Sample> next();

  /// Whether there is a folder or a video among the arguments.
  bool has_many() const;
  /// Every file that it reads.
  std::vector<std::string> files() const;

 private:
  class Feed;

  engine::Signature signature_;
  engine::Shapes shapes_;
  engine::Shapes tuned_;
  std::vector<Feed> feeds_;
  /// What the feeds of one sample gave.
  std::optional<Sample> shared_;
};

}  // namespace conrod::tools
