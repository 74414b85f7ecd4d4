#pragma once

#include <atomic>
#include <memory>

#include "cuda/compiler.h"
#include "cuda/memory.h"
#include "plan/backend.h"

namespace conrod::cuda {

/// What tactics are made with. It belongs to the backend, which outlives kernels and queues.
struct Toolbox {
  const Gpu& gpu;
  plan::Precision precision;
  Compiler compiler;
  std::shared_ptr<Memory> memory;
  plan::WeightStore& weights;
  plan::Search search;
  std::atomic<bool> has_noted_cap = false;

  /// The type in which tensor cores and libraries take an operand of `dtype`.
  DType stored(DType dtype) const {
    return dtype == DType::Float32 ? storage_type(precision) : dtype;
  }
};

}  // namespace conrod::cuda
