// What Conrod uses of the stb libraries. A picture is uint8 [height, width, 3], in RGB.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"

namespace conrod::tools::stb {

/// A JPEG, PNG or BMP file, as it is stored. An error gives the reason alone. stb makes up what
/// a file lacks, so `most_pixels` says how many one of this size can hold. `scan_ends` are
/// the places at which a JPEG's coded pixels stop, in order. It fails if a scan needs more.
Tensor decode(std::string_view content, int64_t most_pixels,
              std::span<const size_t> scan_ends = {});

std::string encode_png(const Tensor& picture);
std::string encode_jpeg(const Tensor& picture);

/// The left, top, right and bottom of the rectangles that spell `ascii` in a small font.
std::vector<std::array<int, 4>> strokes(std::string ascii);
constexpr int kLineHeight = 10;

}  // namespace conrod::tools::stb
