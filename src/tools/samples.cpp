#include "tools/samples.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/report.h"
#include "tools/pictures/picture.h"
#include "tools/pictures/slot.h"
#include "tools/sample_files.h"

namespace conrod::tools {

enum class SampleKind : uint8_t { Other, Tensors, Picture, Video };

struct SampleFile {
  std::string path;
  std::string name;
  SampleKind kind;
};

namespace {

using engine::Shapes;
using engine::Signature;

SampleKind kind_of(const std::string& path) {
  if (has_tensor_extension(path)) return SampleKind::Tensors;
  if (has_video_extension(path)) return SampleKind::Video;
  if (has_picture_extension(path)) return SampleKind::Picture;
  return is_picture(peek_file(path, 16)) ? SampleKind::Picture : SampleKind::Other;
}

std::string folder_of(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

std::string last_part(std::string path) {
  path.erase(path.find_last_not_of('/') + 1);
  return path.substr(path.rfind('/') + 1);
}

std::vector<SampleFile> samples_in(const std::string& folder) {
  constexpr size_t kMostNamed = 10;
  std::vector<SampleFile> files;
  std::vector<std::string> others;
  for (const std::string& name : files_under(folder)) {
    const std::string path = fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
    if (const SampleKind kind = kind_of(path); kind != SampleKind::Other) {
      files.push_back({path, name, kind});
    } else {
      others.push_back(name);
    }
  }
  const size_t count = others.size();
  others.resize(std::min(count, kMostNamed));
  const std::string listed =
      join(others, ", ", in_quotes) +
      (count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : "");
  CONROD_CHECK(!files.empty(),
               "the folder {} holds no samples\n  its files: {}\n"
               "  samples are pictures, videos, and .npy, .npz, .pb or .bin files",
               in_quotes(folder), count == 0 ? "none" : listed);
  if (count > 0) {
    note(fmt::format("in {}, these are not samples, and are left out: {}", in_quotes(folder),
                     listed));
  }
  return files;
}

}  // namespace

/// The samples of one argument.
class SampleStream::Feed {
 public:
  explicit Feed(InputFile argument) : argument_(std::move(argument)) {
    const std::string& path = argument_.path;
    const bool folder = is_folder(path);
    files_ =
        folder ? samples_in(path) : std::vector<SampleFile>{{path, last_part(path), kind_of(path)}};
    has_many_ = folder || files_.front().kind == SampleKind::Video;
  }

  bool has_many() const { return has_many_; }
  const std::string& path() const { return argument_.path; }
  const std::vector<SampleFile>& files() const { return files_; }
  /// The file, or the folder of frames, of the latest sample.
  const std::string& source() const { return source_; }

  /// Adds its next inputs to `sample`. False if there are no more.
  bool add_to(Sample& sample, const SampleStream& stream) {
    for (;;) {
      if (const std::optional<Clip> clip = clips_ ? clips_->next() : std::nullopt) {
        add_clip(sample, *clip, stream.signature_);
        return true;
      }
      clips_.reset();
      if (next_ == files_.size()) return false;
      const SampleFile& file = files_[next_++];
      source_ = file.path;
      name_ = file.name;
      if (file.kind == SampleKind::Picture || file.kind == SampleKind::Video) {
        open_clips(file, stream.signature_);
        continue;
      }
      read_tensors(stream.signature_, {argument_.input, file.path}, stream.shapes_, stream.tuned_,
                   sample.inputs);
      if (!sample.picture && (has_many_ || sample.name.empty())) sample.name = name_;
      return true;
    }
  }

 private:
  void open_clips(const SampleFile& file, const Signature& signature) {
    if (slots_.empty()) find_slots(signature);
    Sampling sampling = sampling_for(slots_);
    std::vector<std::string> paths = {file.path};
    is_sequence_ = file.kind == SampleKind::Video || (has_many_ && sampling.length > 1);
    if (!is_sequence_) sampling.subsample = 0;
    if (is_sequence_ && file.kind == SampleKind::Picture) {
      // For a model of clips, the pictures in one folder are the frames of one video.
      source_ = folder_of(file.path);
      name_ = folder_of(file.name).empty() ? last_part(source_) : folder_of(file.name);
      if (name_.ends_with('/')) name_.pop_back();
      const auto is_frame = [&](const SampleFile& other) {
        return other.kind == SampleKind::Picture && folder_of(other.path) == source_;
      };
      for (; next_ < files_.size() && is_frame(files_[next_]); ++next_) {
        paths.push_back(files_[next_].path);
      }
    }
    clips_ = std::make_unique<Clips>(std::move(paths), source_, sampling);
  }

  void find_slots(const Signature& signature) {
    try {
      slots_ = slots_for(signature, argument_.input);
    } catch (const Error& error) {
      fail("cannot use {}: {}", in_quotes(source_), error.what());
    }
  }

  void add_clip(Sample& sample, const Clip& clip, const Signature& signature) const {
    for (const Slot& slot : slots_) {
      CONROD_CHECK(
          sample.inputs[slot.input].index() == 0,
          "cannot use {}: input {} was given already\n  say which it is for, as in NAME=FILE",
          in_quotes(source_), in_quotes(signature.inputs()[slot.input].name));
      sample.inputs[slot.input] = slot.fill(clip.frames);
    }
    sample.picture = clip.frames.back();
    sample.name = name_;
    if (is_sequence_) sample.name += fmt::format(":{}", clip.first);
    if (is_sequence_ && clip.frames.size() > 1) sample.name += fmt::format("-{}", clip.last);
  }

  InputFile argument_;
  bool has_many_;
  std::vector<SampleFile> files_;
  size_t next_ = 0;
  std::vector<Slot> slots_;
  std::unique_ptr<Clips> clips_;
  bool is_sequence_ = false;
  std::string source_;
  std::string name_;
};

SampleStream::SampleStream(Signature signature, const std::vector<std::string>& arguments,
                           Shapes shapes, Shapes tuned)
    : signature_(std::move(signature)),
      shapes_(std::move(shapes)),
      tuned_(std::move(tuned)),
      shared_(Sample{.inputs = Data(signature_.inputs().size())}) {
  for (const std::string& argument : arguments) {
    Feed& feed = feeds_.emplace_back(split_argument(signature_, argument));
    if (!feed.has_many()) feed.add_to(*shared_, *this);
  }
}

SampleStream::SampleStream(SampleStream&&) noexcept = default;
SampleStream& SampleStream::operator=(SampleStream&&) noexcept = default;
SampleStream::~SampleStream() = default;

bool SampleStream::has_many() const { return std::ranges::any_of(feeds_, &Feed::has_many); }

std::vector<std::string> SampleStream::files() const {
  std::vector<std::string> paths;
  for (const Feed& feed : feeds_) {
    for (const SampleFile& file : feed.files()) paths.push_back(file.path);
  }
  return paths;
}

std::optional<Sample> SampleStream::next() {
  if (!has_many()) {
    if (shared_) signature_.check(shared_->inputs);
    return std::exchange(shared_, std::nullopt);
  }
  Sample sample = {.inputs = shared_->inputs};
  const Feed* going = nullptr;
  const Feed* ended = nullptr;
  for (Feed& feed : feeds_) {
    if (feed.has_many()) (feed.add_to(sample, *this) ? going : ended) = &feed;
  }
  if (going == nullptr) return std::nullopt;
  CONROD_CHECK(ended == nullptr, "{} has fewer samples than {}\n  give each input as many",
               in_quotes(ended->path()), in_quotes(going->path()));
  try {
    signature_.check(sample.inputs);
  } catch (const Error& error) {
    fail("cannot use {}: {}", in_quotes(going->source()), error.what());
  }
  if (!sample.picture) sample.picture = shared_->picture;
  return sample;
}

}  // namespace conrod::tools
