// The steps of `explain_pipeline_input`. Each undoes one kind of slip, so that the next can see
// past it, and adds a line to `slips` for what it finds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/preprocess/planes.h"
#include "tools/preprocess/recipe.h"

namespace conrod::tools {

using Slips = std::vector<std::string>;

/// Below this, two mismatches differ only by rounding.
constexpr double kRoundingMismatch = 1e-9;

/// Two tensors, turned the same way, and what is known of how their parts correspond.
struct Pairing {
  /// Without their margins.
  Planes theirs;
  Planes ours;
  /// What both show.
  Region their_region = {};
  Region our_region = {};
  /// Whether pixel goes with pixel.
  bool is_aligned = false;
  /// For each channel, the flat colour around theirs and ours, if both have one.
  std::vector<std::array<double, 2>> padding = {};
  /// Theirs and ours.
  std::vector<std::array<int64_t, 2>> frames = {};
  /// Ours, for each of theirs.
  std::vector<int64_t> channels = {};

  /// The side of the thumbnails, in which another resize filter hardly shows.
  int64_t cells() const;
};

/// The layout, the orientation, the padding and the crop. Both tensors are float32. Nothing if
/// theirs cannot be read as pictures.
std::optional<Pairing> pair_pixels(const Tensor& theirs, const Tensor& ours,
                                   const std::string& layout, Slips& slips);

void pair_frames(Pairing& pairing, Slips& slips);

/// The order of the channels, their normalisation and the fine detail. `recipe` is how ours was
/// normalised, if that is known, and `level` is one grey level in it.
void compare_values(Pairing& pairing, const std::optional<Recipe>& recipe, double level,
                    Slips& slips);

/// The usual normalisation, if any, under which `planes` are whole grey levels.
std::optional<Recipe> recognise_normalisation(const Planes& planes);

}  // namespace conrod::tools
