#pragma once

#include <optional>
#include <vector>

#include "engine/signature.h"
#include "tools/pictures/clips.h"
#include "tools/preprocess/recipe.h"

namespace conrod::tools {

/// An input that takes pictures: one with preprocessing, or one that takes bytes as they are.
struct Slot {
  int input;
  /// Settled.
  Recipe recipe;
  /// A model with a fixed batch gets the same frames that many times.
  int64_t copies = 1;

  /// A clip that is longer than the input's is thinned evenly, as for SlowFast's slow path.
  Tensor fill(const std::vector<Tensor>& frames) const;
};

std::optional<Slot> slot_of(const engine::Signature& signature, int input);

/// That of `input`, or else all that there are. Fails, with the reason alone, if there is none.
std::vector<Slot> slots_for(const engine::Signature& signature, std::optional<int> input);

Sampling sampling_for(const std::vector<Slot>& slots);

}  // namespace conrod::tools
