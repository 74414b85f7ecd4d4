// A device for tests. It runs every group by the reference operations, but stores values and takes
// the factors of contractions in 16 bits as a GPU does, and faults can be planted in it.
#pragma once

#include <string>

#include "engine/options.h"

namespace conrod {

struct Faults {
  /// The kernel that works for this node gives one wrong element.
  std::string wrong_tactic_at;
  /// From its second run on, a plan leaves out its last kernel.
  bool wrong_replay = false;
};

engine::Placement on_narrow_backend(const Faults& faults = {});

}  // namespace conrod
