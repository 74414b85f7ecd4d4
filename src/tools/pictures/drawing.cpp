#include "tools/pictures/drawing.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "tools/pictures/stb.h"

namespace conrod::tools {
namespace {

using Rgb = std::array<uint8_t, 3>;

/// Okabe and Ito's colours, which colour-blind readers can tell apart. Black text shows on each.
constexpr std::array<Rgb, 6> kColours = {
    {{230, 159, 0}, {86, 180, 233}, {0, 158, 115}, {240, 228, 66}, {213, 94, 0}, {204, 121, 167}}};

/// The font has only ASCII.
std::string as_ascii(std::string_view text) {
  constexpr size_t kLongest = 40;
  std::string ascii;
  for (const unsigned char byte : text) {
    const bool continues_letter = (byte & 0xc0U) == 0x80;
    if (!continues_letter) ascii += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '?';
  }
  return ascii.substr(0, kLongest);
}

class Canvas {
 public:
  explicit Canvas(const Tensor& picture)
      : picture_(picture.clone()),
        height_(picture.shape()[0]),
        width_(picture.shape()[1]),
        unit_(1 + std::max(height_, width_) / 800) {}

  void draw(const Mark& mark) const {
    const auto edge = [&](size_t i) { return std::lround(mark.detection.box[i]); };
    const int64_t left = edge(0);
    const int64_t top = edge(1);
    const int64_t right = edge(2);
    const int64_t bottom = edge(3);
    const int64_t line = 2 * unit_;
    const Rgb& colour = kColours.at(mark.detection.label % kColours.size());
    fill(left, top, right, top + line, colour);
    fill(left, bottom - line, right, bottom, colour);
    fill(left, top, left + line, bottom, colour);
    fill(right - line, top, right, bottom, colour);
    caption(fmt::format("{} {:.0f}%", as_ascii(mark.name), 100 * mark.detection.score), left, top,
            colour);
  }

  const Tensor& picture() const { return picture_; }

 private:
  void fill(int64_t left, int64_t top, int64_t right, int64_t bottom, const Rgb& colour) const {
    for (int64_t y = std::max<int64_t>(top, 0); y < std::min(bottom, height_); ++y) {
      for (int64_t x = std::max<int64_t>(left, 0); x < std::min(right, width_); ++x) {
        std::ranges::copy(colour, picture_.data<uint8_t>() + 3 * (y * width_ + x));
      }
    }
  }

  /// It stands on the box's corner, unless it would leave the picture.
  void caption(const std::string& text, int64_t left, int64_t bottom, const Rgb& colour) const {
    constexpr int kMargin = 2;
    const auto strokes = stb::strokes(text);
    int length = 0;
    for (const auto& stroke : strokes) length = std::max(length, stroke[2]);
    const int64_t width = (length + 2 * kMargin) * unit_;
    const int64_t height = (stb::kLineHeight + kMargin) * unit_;
    const int64_t x = std::max<int64_t>(std::min(left, width_ - width), 0);
    const int64_t y = std::max<int64_t>(bottom - height, 0);
    fill(x, y, x + width, y + height, colour);
    const auto place = [&](int at) { return (at + kMargin) * unit_; };
    for (const auto& [a, b, c, d] : strokes) {
      fill(x + place(a), y + place(b), x + place(c), y + place(d), {0, 0, 0});
    }
  }

  Tensor picture_;
  int64_t height_;
  int64_t width_;
  /// Lines and letters grow with the picture.
  int64_t unit_;
};

}  // namespace

Tensor with_marks(const Tensor& picture, const std::vector<Mark>& best_first) {
  const Canvas canvas(picture);
  std::for_each(best_first.rbegin(), best_first.rend(),
                [&](const Mark& each) { canvas.draw(each); });
  return canvas.picture();
}

}  // namespace conrod::tools
