#pragma once

#include <set>

#include "tools/rewrite/trial.h"

namespace conrod::tools::rewrite {

struct Batch {
  /// Those whose first axis it is.
  std::set<std::string> inputs;
  int64_t old_size = 1;
  int64_t new_size = 2;
};

/// Whether `edited` gives each item of a new batch what `original` gives it in an old one.
Agreement compare_batches(const engine::Engine& original, const engine::Engine& edited,
                          const Batch& batch);

}  // namespace conrod::tools::rewrite
