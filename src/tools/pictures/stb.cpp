#include "tools/pictures/stb.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "tools/pictures/stb_memory.h"

namespace conrod::tools::stb {
namespace {

[[noreturn]] void refuse(const char* reason) {
  fail("it cannot be decoded ({})\n  if other programs open it, save it again as a PNG",
       printable(reason != nullptr ? reason : "damaged"));
}

}  // namespace
}  // namespace conrod::tools::stb

// A damaged file can fail one of stb's assertions, which must not end the process.
#define STBI_ASSERT(holds) ((holds) ? void() : conrod::tools::stb::refuse(nullptr))
#define STBI_MALLOC(bytes) conrod::tools::stb::Heap::resize(nullptr, bytes)
#define STBI_REALLOC(block, bytes) conrod::tools::stb::Heap::resize(block, bytes)
#define STBI_FREE(block) conrod::tools::stb::Heap::release(block)
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#include <stb_image.h>
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_easy_font.h>
#include <stb_image_write.h>

namespace conrod::tools::stb {
namespace {

constexpr int kChannels = 3;

void append(void* file, void* bytes, int size) {
  static_cast<std::string*>(file)->append(static_cast<const char*>(bytes), size);
}

int height(const Tensor& picture) { return static_cast<int>(picture.shape()[0]); }
int width(const Tensor& picture) { return static_cast<int>(picture.shape()[1]); }

/// Serves a JPEG with a few zeros after each scan. stb does not tell when it makes pixels up, but
/// this shows it: after a whole scan it looks through the zeros for a marker, asking at each byte
/// whether the file has ended, and in a scan that was cut short it decodes them without asking.
class PaddedScans {
 public:
  PaddedScans(std::string_view content, std::span<const size_t> ends)
      : content_(content), ends_(ends) {}

  stbi_uc* load(int* columns, int* rows) {
    const stbi_io_callbacks callbacks = {
        [](void* self, char* to, int most) {
          return static_cast<PaddedScans*>(self)->read(to, most);
        },
        [](void* self, int bytes) { static_cast<PaddedScans*>(self)->skip(bytes); },
        [](void* self) { return static_cast<PaddedScans*>(self)->has_ended() ? 1 : 0; }};
    return stbi_load_from_callbacks(&callbacks, this, columns, rows, nullptr, kChannels);
  }

 private:
  /// More than the decoder reads ahead.
  static constexpr int kPadding = 6;

  int read(char* to, int most) {
    CONROD_CHECK(!is_decoding_padding_,
                 "it is damaged: some of its pixels are missing\n  copy or download it again");
    while (!ends_.empty() && ends_.front() < at_) ends_ = ends_.subspan(1);
    if (!ends_.empty() && ends_.front() == at_) {
      ends_ = ends_.subspan(1);
      is_decoding_padding_ = true;
      std::fill_n(to, kPadding, 0);
      return kPadding;
    }
    const size_t stop = ends_.empty() ? content_.size() : ends_.front();
    const size_t count = content_.copy(to, std::min<size_t>(most, stop - at_), at_);
    at_ += count;
    return static_cast<int>(count);
  }

  void skip(int bytes) { at_ = std::min(at_ + bytes, content_.size()); }

  bool has_ended() {
    is_decoding_padding_ = false;
    return at_ == content_.size();
  }

  std::string_view content_;
  std::span<const size_t> ends_;
  size_t at_ = 0;
  bool is_decoding_padding_ = false;
};

}  // namespace

Tensor decode(std::string_view content, int64_t most_pixels, std::span<const size_t> scan_ends) {
  CONROD_CHECK(content.size() <= INT_MAX, "it is too large for a picture");
  const auto* bytes = reinterpret_cast<const stbi_uc*>(content.data());
  const auto size = static_cast<int>(content.size());
  const Heap heap;
  int columns = 0;
  int rows = 0;
  if (stbi_info_from_memory(bytes, size, &columns, &rows, nullptr) != 0) {
    CONROD_CHECK(std::abs(int64_t{rows} * columns) <= most_pixels,
                 "it was cut short: {} bytes cannot hold {}x{} pixels\n  copy or download it again",
                 size, columns, std::abs(int64_t{rows}));
  }
  stbi_uc* pixels = scan_ends.empty()
                        ? stbi_load_from_memory(bytes, size, &columns, &rows, nullptr, kChannels)
                        : PaddedScans(content, scan_ends).load(&columns, &rows);
  if (pixels == nullptr) refuse(stbi_failure_reason());
  CONROD_CHECK(rows > 0 && columns > 0, "it has no pixels");
  return {DType::UInt8, {rows, columns, kChannels}, pixels, heap.owner_of(pixels)};
}

std::string encode_png(const Tensor& picture) {
  std::string file;
  CONROD_CHECK(stbi_write_png_to_func(append, &file, width(picture), height(picture), kChannels,
                                      picture.data(), 0) != 0,
               "there is no memory for a PNG of {}", picture);
  return file;
}

std::string encode_jpeg(const Tensor& picture) {
  constexpr int kQuality = 92;
  constexpr int kLongestSide = 65535;
  std::string file;
  CONROD_CHECK(std::max(width(picture), height(picture)) <= kLongestSide &&
                   stbi_write_jpg_to_func(append, &file, width(picture), height(picture), kChannels,
                                          picture.data(), kQuality) != 0,
               "a JPEG cannot hold {}\n  write a PNG", picture);
  return file;
}

std::vector<std::array<int, 4>> strokes(std::string ascii) {
  struct Vertex {
    float x, y, z;
    uint32_t colour;
  };
  constexpr size_t kMostStrokesInALetter = 16;
  std::vector<std::array<Vertex, 4>> quads(ascii.size() * kMostStrokesInALetter);
  quads.resize(stb_easy_font_print(0, 0, ascii.data(), nullptr, quads.data(),
                                   static_cast<int>(quads.size() * sizeof(quads[0]))));
  std::vector<std::array<int, 4>> rectangles;
  for (const auto& quad : quads) {
    rectangles.push_back({static_cast<int>(quad[0].x), static_cast<int>(quad[0].y),
                          static_cast<int>(quad[2].x), static_cast<int>(quad[2].y)});
  }
  return rectangles;
}

}  // namespace conrod::tools::stb
