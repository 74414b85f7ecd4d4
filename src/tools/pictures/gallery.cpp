#include "tools/pictures/gallery.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/report.h"
#include "base/terminal.h"
#include "tools/pictures/picture.h"
#include "tools/pictures/video.h"

namespace conrod::tools {
namespace {

/// The samples' notes come when they run.
class Silence final : public Listener {
 public:
  void note(const std::string& /*message*/) override {}
  bool wants_to_stop() override { return stop_signal() != 0; }
};

}  // namespace

Gallery::Gallery(std::string path, FunctionRef<SampleStream()> open) : path_(std::move(path)) {
  const Silence silence;
  SampleStream samples = open();
  is_folder_ = samples.has_many() || is_folder(path_) || path_.ends_with('/');
  CONROD_CHECK(is_folder_ || is_writable_picture(path_),
               "cannot draw to {}\n  end the name in .png or .jpg", in_quotes(path_));
  const bool names_file =
      file_exists(path_) || is_writable_picture(path_) || has_video_extension(path_);
  CONROD_CHECK(!is_folder_ || is_folder(path_) || !names_file,
               "a folder or a video gives many drawings, which {} cannot hold\n  name a folder",
               in_quotes(path_));
  if (!is_folder_) check_writable(path_);
  std::set<std::string> inputs;
  for (const std::string& file : samples.files()) inputs.insert(without_links(file));
  while (const std::optional<Sample> sample = samples.next()) {
    CONROD_CHECK(sample->picture, "{} is not a picture, so there is nothing to draw on",
                 in_quotes(sample->name));
    CONROD_CHECK(!inputs.contains(without_links(path_for(*sample))),
                 "the drawing would overwrite {}\n  draw somewhere else",
                 in_quotes(path_for(*sample)));
  }
}

std::string Gallery::path_for(const Sample& sample) const {
  if (!is_folder_) return path_;
  std::string name = sample.name;
  if (is_writable_picture(name)) return fmt::format("{}/{}", path_, name);
  std::ranges::replace(name, ':', '-');
  return fmt::format("{}/{}.jpg", path_, name);
}

void Gallery::draw(const Sample& sample, const std::vector<Mark>& marks) const {
  const std::string path = path_for(sample);
  if (is_folder_) make_folder(path.substr(0, path.rfind('/')));
  write_picture(path, with_marks(*sample.picture, marks));
}

}  // namespace conrod::tools
