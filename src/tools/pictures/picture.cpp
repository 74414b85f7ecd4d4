#include "tools/pictures/picture.h"

#include <zlib.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/file.h"
#include "reference/evaluate.h"
#include "tools/pictures/stb.h"
#include "tools/text_file.h"

namespace conrod::tools {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kJpeg = "\xff\xd8\xff";
constexpr std::string_view kPng = "\x89PNG\r\n\x1a\n";
constexpr std::string_view kExif = "Exif\0\0"sv;
constexpr const char* kCutShort = "it was cut short\n  copy or download it again";

bool holds_at(std::string_view bytes, size_t at, std::string_view text) {
  return at <= bytes.size() && bytes.substr(at).starts_with(text);
}

bool is_bmp(std::string_view head) {
  return head.starts_with("BM") && holds_at(head, 6, "\0\0\0\0"sv);
}

/// The name of a format that stb lacks, or nothing.
std::string_view foreign_format(std::string_view head) {
  if (head.starts_with("RIFF") && holds_at(head, 8, "WEBP")) return "WebP";
  if (head.starts_with("II*\0"sv) || head.starts_with("MM\0*"sv)) return "TIFF";
  if (holds_at(head, 4, "ftypavif")) return "AVIF";
  return holds_at(head, 4, "ftyphei") || holds_at(head, 4, "ftypmif1") ? "HEIF" : "";
}

/// 0 if it lies outside.
size_t number_at(std::string_view bytes, size_t at, size_t size, bool big_endian = true) {
  size_t number = 0;
  for (size_t i = 0; i < size && at + size <= bytes.size(); ++i) {
    number = number << 8U | static_cast<uint8_t>(bytes[at + (big_endian ? i : size - 1 - i)]);
  }
  return number;
}

/// Before release 2.28, stb writes past its tables if they have too many codes.
void check_huffman_tables(std::string_view tables) {
  constexpr size_t kHead = 17;
  constexpr size_t kMostCodes = 256;
  while (!tables.empty()) {
    size_t codes = 0;
    for (size_t at = 1; at < kHead; ++at) codes += number_at(tables, at, 1);
    CONROD_CHECK(codes <= kMostCodes && kHead + codes <= tables.size(),
                 "it is damaged: a Huffman table is too long\n  copy or download it again");
    tables.remove_prefix(kHead + codes);
  }
}

struct JpegParts {
  std::string_view exif;
  std::vector<size_t> scan_ends;
};

/// Also checks each segment that stb may reach, and that the file is whole, since stb fills in what
/// is missing.
JpegParts parts_of_jpeg(std::string_view file) {
  enum { kHuffman = 0xc4, kFirstRestart = 0xd0, kEnd = 0xd9, kScan = 0xda, kExifSegment = 0xe1 };
  constexpr size_t kRestartMarkers = 8;
  constexpr size_t kMostScans = 256;  // each passes over the whole picture, and encoders write ten
  JpegParts parts;
  size_t scans = 0;
  size_t restarts = 0;
  for (size_t at = 2;;) {
    const size_t start = file.find('\xff', at);
    at = file.find_first_not_of('\xff', start);
    CONROD_CHECK(at < file.size(), "{}", kCutShort);
    const size_t marker = number_at(file, at++, 1);
    const bool in_scan = parts.scan_ends.size() < scans;
    if (in_scan && marker >= kFirstRestart && marker < kFirstRestart + kRestartMarkers) {
      CONROD_CHECK(marker == kFirstRestart + restarts++ % kRestartMarkers,
                   "it is damaged: some of its pixels are missing\n  copy or download it again");
    } else if (in_scan && marker != 0) {
      parts.scan_ends.push_back(start);
      restarts = 0;
    }
    if (marker == kEnd && scans > 0) return parts;
    if (marker <= 1 || (marker >= kFirstRestart && marker <= kEnd)) continue;  // no length follows
    const size_t length = std::max<size_t>(number_at(file, at, 2), 2);
    CONROD_CHECK(at + length <= file.size(), "{}", kCutShort);
    const std::string_view segment = file.substr(at + 2, length - 2);
    if (marker == kHuffman) check_huffman_tables(segment);
    if (marker == kExifSegment && parts.exif.empty() && segment.starts_with(kExif))
      parts.exif = segment;
    CONROD_CHECK(marker != kScan || ++scans <= kMostScans,
                 "it has more than {} scans\n  save it again", kMostScans);
    at += length;
  }
}

/// Also checks the checksums, which stb does not.
std::string_view exif_of_png(std::string_view file) {
  constexpr size_t kFraming = 12;
  std::string_view exif;
  for (size_t at = kPng.size(); !holds_at(file, at + 4, "IEND");) {
    const size_t length = number_at(file, at, 4);
    CONROD_CHECK(at + kFraming + length <= file.size(), "{}", kCutShort);
    const std::string_view chunk = file.substr(at + 4, 4 + length);
    const bool holds_pixels =
        chunk.starts_with("IHDR") || chunk.starts_with("PLTE") || chunk.starts_with("IDAT");
    CONROD_CHECK(!holds_pixels || crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()),
                                          chunk.size()) == number_at(file, at + 8 + length, 4),
                 "it is damaged: a checksum is wrong\n  copy or download it again");
    if (chunk.starts_with("eXIf")) exif = chunk.substr(4);
    at += kFraming + length;
  }
  return exif;
}

/// From 1 to 8, where 1 is upright.
size_t orientation_in(std::string_view exif) {
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kEntrySize = 12;
  if (exif.starts_with(kExif)) exif.remove_prefix(kExif.size());
  const auto number = [&](size_t at, size_t size) {
    return number_at(exif, at, size, exif.starts_with("MM"));
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntrySize;
    if (number(entry, 2) != kOrientationTag) continue;
    constexpr size_t kLong = 4;
    const size_t value = number(entry + 8, number(entry + 2, 2) == kLong ? 4 : 2);
    return value >= 1 && value <= 8 ? value : 1;
  }
  return 1;
}

Tensor upright(const Tensor& stored, size_t orientation) {
  if (orientation == 1) return stored;
  Shape shape = stored.shape();
  Shape strides = dense_strides(shape);
  const uint8_t* start = stored.data<uint8_t>();
  const auto flip = [&](int axis) {
    start += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  };
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) flip(0);
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) flip(1);
  if (orientation >= 5) {
    std::swap(shape[0], shape[1]);
    std::swap(strides[0], strides[1]);
  }
  Tensor picture(DType::UInt8, shape);
  reference::copy_strided(DType::UInt8, shape, start, strides, picture.data(),
                          dense_strides(shape));
  return picture;
}

}  // namespace

bool is_picture(std::string_view head) {
  return head.starts_with(kJpeg) || head.starts_with(kPng) || is_bmp(head) ||
         !foreign_format(head).empty();
}

bool has_picture_extension(std::string_view path) {
  constexpr std::array kExtensions = {".jpg",  ".jpeg", ".jfif", ".png",  ".bmp",
                                      ".webp", ".tif",  ".tiff", ".heic", ".avif"};
  return std::ranges::any_of(kExtensions, [&](auto end) { return has_extension(path, end); });
}

Tensor decode_picture(std::string_view content) {
  CONROD_CHECK(!content.empty(), "it is empty");
  CONROD_CHECK(!content.starts_with("version https://git-lfs"),
               "it is a Git LFS pointer, not the picture\n  fetch the picture with git lfs pull");
  CONROD_CHECK(foreign_format(content).empty(),
               "it is a {} picture, which Conrod does not read\n  convert it to PNG or JPEG",
               foreign_format(content));
  CONROD_CHECK(is_picture(content), "it is not a JPEG, PNG or BMP picture, whatever its name says");
  const int64_t bits = 8 * std::ssize(content);
  if (is_bmp(content)) {
    CONROD_CHECK(number_at(content, 2, 4, /*big_endian=*/false) <= content.size(), "{}", kCutShort);
    return stb::decode(content, bits);
  }
  // Deflate packs at most 1032 bits into one, and a bit of a JPEG stands for fewer pixels.
  constexpr int64_t kPixelsPerBit = 1032;
  if (content.starts_with(kPng)) {
    const size_t orientation = orientation_in(exif_of_png(content));
    return upright(stb::decode(content, bits * kPixelsPerBit), orientation);
  }
  const auto [exif, scan_ends] = parts_of_jpeg(content);
  return upright(stb::decode(content, bits * kPixelsPerBit, scan_ends), orientation_in(exif));
}

bool is_writable_picture(std::string_view path) {
  return has_extension(path, ".png") || has_extension(path, ".jpg") || has_extension(path, ".jpeg");
}

void write_picture(const std::string& path, const Tensor& picture) {
  AtomicFile file(path);
  file.write(has_extension(path, ".png") ? stb::encode_png(picture) : stb::encode_jpeg(picture));
  file.commit(/*durable=*/false);
}

}  // namespace conrod::tools
