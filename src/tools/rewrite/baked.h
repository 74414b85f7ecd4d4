#pragma once

#include <optional>

#include "lower/analysis.h"

namespace conrod::tools::rewrite {

/// An exporter writes the sizes that it saw into constants. This makes those follow the inputs of
/// `model`, whose shapes differ from those in `before` and which is otherwise the same.
///
/// `old_batch` is given if only the batch has changed, which allows bolder guesses: the result must
/// then be verified. Gives the number of nodes that it changed.
int unbake_sizes(onnx::Model& model, const lower::Analysis& before,
                 std::optional<int64_t> old_batch);

}  // namespace conrod::tools::rewrite
