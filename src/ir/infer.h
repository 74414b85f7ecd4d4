#pragma once

#include <vector>

#include "ir/op.h"

namespace conrod::ir {

struct Inference {
  std::vector<Type> types;
  /// What the sizes must satisfy, where that could be neither proved nor refuted.
  std::vector<op::Require> requirements;
};

/// The types that `op` gives. Fails if it cannot take `inputs`.
Inference infer(const Op& op, const std::vector<Type>& inputs);

/// True if the requirement is proved, false if it is open. Fails with its message if it is refuted.
bool settle(const op::Require& requirement);

/// A requirement's message, with the sizes that break it.
std::string with_sizes(std::string message, int64_t a, int64_t b);

}  // namespace conrod::ir
