// What is done to a frame on its way into a model. docs/pictures.md describes each setting.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace conrod::tools {

struct Size {
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const Size&) const = default;
};
/// For example "480x640", with the height first.
std::string to_string(const Size& size);

enum class Colour : uint8_t { Rgb, Bgr, Grey };
inline int64_t channel_count(Colour colour) { return colour == Colour::Grey ? 1 : 3; }
/// The shares of red, green and blue in grey: ITU-R 601, in Pillow's fixed point.
constexpr std::array<int32_t, 3> kLuma = {19595, 38470, 7471};
constexpr int32_t kLumaTotal = 1 << 16;

struct Recipe {
  enum class Fit : uint8_t { None, Stretch, ShorterSide, Letterbox };
  enum class Filter : uint8_t { Bilinear, Bicubic, Lanczos, Area, Nearest, NearestExact };

  /// Empty for every input that is shaped like pictures.
  std::vector<std::string> inputs;

  /// What is empty below is settled by the model.
  std::optional<Fit> fit;
  std::optional<Size> size;
  /// A limit on the longer side, for `ShorterSide`.
  std::optional<int64_t> longest;
  std::optional<Size> crop;
  Filter filter = Filter::Bilinear;
  bool antialias = true;
  /// Libraries differ in how they round a crop's offset and a letterbox's sides.
  bool rounds_down = false;
  bool in_corner = false;
  int64_t pad = 0;

  /// What the caller gives, and what the model takes.
  std::optional<Colour> source;
  std::optional<Colour> channels;
  /// The model takes (pixel * scale - mean) / deviation. Each has no item, one, or one a channel.
  std::vector<double> scale;
  std::vector<double> mean;
  std::vector<double> deviation;
  /// The model's axes, by the letters n, t, c, h and w.
  std::string layout;

  std::optional<int64_t> clip;
  /// How many of the frames that are kept lie between the starts of two clips.
  std::optional<int64_t> stride;
  /// How many frames are dropped after each that is kept.
  int64_t subsample = 0;

  bool has_axis(char letter) const { return layout.find(letter) != std::string::npos; }
  /// The model takes pixel * gain + bias.
  double gain(int64_t channel) const;
  double bias(int64_t channel) const;
};

/// Fails unless `number` is whole, and sensible as a picture's side or a count of frames.
int64_t checked_count(std::string_view name, double number, int64_t least = 1);

/// Applies steps such as "resize=256 crop=224".
void apply_steps(Recipe& recipe, std::string_view steps);
/// Whether `word` is a step that needs no value.
bool is_bare_step(std::string_view word);
/// The steps that give `recipe`, but for its inputs.
std::string to_string(const Recipe& recipe);

}  // namespace conrod::tools
