#pragma once

#include <memory>
#include <span>

#include "cuda/queue.h"

namespace conrod::cuda {

/// The calls as one CUDA graph, in which those that do not depend on each other run side by side.
std::unique_ptr<plan::Recording> record_graph(Queue& queue, std::span<const plan::Call> calls);

}  // namespace conrod::cuda
