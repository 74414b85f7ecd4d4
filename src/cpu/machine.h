#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "cpu/simd/kernels.h"

namespace conrod::cpu {

/// As CONROD_CPU_ISA spells it, such as "avx2".
std::string name_of(simd::Isa isa);
/// The instruction sets that this processor and this build have, in rising order up to `cap`.
std::vector<simd::Isa> available_isas(simd::Isa cap = simd::Isa::Amx);
/// The best of them that CONROD_CPU_ISA allows.
simd::Isa chosen_isa();

/// The ways in which it can multiply bytes under `isa`, the best last.
std::vector<simd::Dot> available_dots(simd::Isa isa);

/// Null unless it multiplies BFloat16 faster than floats under `isa`.
const simd::HalfKernels* fast_halves(simd::Isa isa);

/// What one backend's kernels run on.
struct Machine {
  Machine(simd::Isa level, int threads);

  /// Shares `count` tasks among the threads, unless all of them take too few `cycles` to gain.
  void share(int64_t count, double cycles, FunctionRef<void(ThreadPool::Claims&)> work);
  void for_each(int64_t count, double cycles, FunctionRef<void(int64_t task, int worker)> task);

  int threads() const { return pool.size(); }
  int lanes() const { return product.lanes; }

  simd::Isa isa;
  const simd::ProductKernels& product;
  const simd::ProductKernels& dots;
  /// Null, and nothing, if bytes are best multiplied as floats.
  const simd::ByteKernels* bytes;
  std::optional<simd::Dot> dot;
  /// Set if products may round their factors to BFloat16.
  const simd::HalfKernels* halves = nullptr;
  /// If set, they multiply the bytes and the halves.
  const simd::TileKernels* tiles;
  /// A transform may at most double a filter of so many floats.
  int64_t large_filter = INT64_MAX;
  const simd::WindowKernels& window;
  const simd::LineKernels& line;
  const simd::BandKernels& band;
  const simd::MapKernels& map;
  const simd::WinogradKernels& winograd;
  ThreadPool pool;
};

}  // namespace conrod::cpu
