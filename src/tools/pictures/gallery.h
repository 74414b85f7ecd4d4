#pragma once

#include <string>
#include <vector>

#include "base/function_ref.h"
#include "tools/pictures/drawing.h"
#include "tools/samples.h"

namespace conrod::tools {

/// Where drawings go: one picture file, or a folder with one for each sample.
class Gallery {
 public:
  /// Goes through all the samples that `open` gives, so that a bad one is found before anything is
  /// written.
  Gallery(std::string path, FunctionRef<SampleStream()> open);

  void draw(const Sample& sample, const std::vector<Mark>& marks) const;

 private:
  std::string path_for(const Sample& sample) const;

  std::string path_;
  bool is_folder_;
};

}  // namespace conrod::tools
