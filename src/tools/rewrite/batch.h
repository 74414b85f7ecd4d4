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

/// For each output, whether it is made from the elements of the batch, and not only from sizes.
std::vector<bool> made_from(const Batch& batch, const lower::Lowered& model);

/// Whether `edited` gives each item of a new batch what `original` gives it in an old one. Each
/// output for which `must_grow` holds has to have a part for each item.
Agreement compare_batches(const engine::Engine& original, const engine::Engine& edited,
                          const Batch& batch, const std::vector<bool>& must_grow);

}  // namespace conrod::tools::rewrite
