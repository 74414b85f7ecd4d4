#include "cpu/machine.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "base/error.h"
#include "base/system.h"
#include "base/text.h"

namespace conrod::cpu {
namespace {

using simd::Isa;

constexpr std::array kIsas = {Isa::Portable, Isa::Avx2, Isa::Avx512, Isa::Amx};

#if defined(__x86_64__)
/// Linux keeps the tile registers from a process until it asks for them.
bool may_use_tiles() {
  constexpr unsigned kHalvesTilesAndBytes = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  unsigned features = 0;
  unsigned other = 0;
  return __get_cpuid_count(7, 0, &other, &other, &other, &features) &&
         (features & kHalvesTilesAndBytes) == kHalvesTilesAndBytes &&
         __builtin_cpu_supports("avx512bf16") &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

bool processor_has(Isa isa) {
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  if (isa == Isa::Avx2) return avx2;
  if (isa == Isa::Avx512) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  }
  if (isa == Isa::Amx) return processor_has(Isa::Avx512) && may_use_tiles();
#endif
  return isa == Isa::Portable;
}

bool processor_has_dot([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa >= Isa::Avx512) return __builtin_cpu_supports("avx512vnni");
  constexpr unsigned kAvxVnni = 1U << 4;
  unsigned features = 0;
  unsigned other = 0;
  return __get_cpuid_count(7, 1, &features, &other, &other, &other) && (features & kAvxVnni) != 0;
#else
  return false;
#endif
}

Isa isa_named(const std::string& name) {
  for (const Isa isa : kIsas) {
    if (name_of(isa) == name) return isa;
  }
  fail("CONROD_CPU_ISA is {}, which is not an instruction set\n  unset it, or use one of {}",
       in_quotes(name), join(kIsas, ", ", name_of));
}

}  // namespace

std::string name_of(Isa isa) {
  return std::array{"portable", "avx2", "avx512", "amx"}.at(static_cast<size_t>(isa));
}

std::vector<Isa> available_isas(Isa cap) {
  std::vector<Isa> isas;
  for (const Isa isa : kIsas) {
    if (isa <= cap && processor_has(isa) && simd::product_kernels(isa) != nullptr) {
      isas.push_back(isa);
    }
  }
  return isas;
}

Isa chosen_isa() {
  const auto name = environment("CONROD_CPU_ISA");
  return available_isas(name ? isa_named(*name) : kIsas.back()).back();
}

std::vector<simd::Dot> available_dots(Isa isa) {
  if (simd::byte_kernels(isa) == nullptr) return {};
  if (isa == Isa::Amx) return {simd::Dot::Tiles};
  if (!processor_has_dot(isa)) return {simd::Dot::Widening};
  return {simd::Dot::Widening, simd::Dot::Native};
}

const simd::HalfKernels* fast_halves([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  // Intel's processors have the vector instruction too, but are no faster with it.
  if (isa == Isa::Amx || (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"))) {
    return simd::half_kernels(isa);
  }
#endif
  return nullptr;
}

Machine::Machine(Isa level, int threads)
    : isa(level),
      product(*simd::product_kernels(level)),
      dots(*simd::dot_kernels(level)),
      bytes(simd::byte_kernels(level)),
      tiles(simd::tile_kernels(level)),
      window(*simd::window_kernels(level)),
      line(*simd::line_kernels(level)),
      band(*simd::band_kernels(level)),
      map(*simd::map_kernels(level)),
      winograd(*simd::winograd_kernels(level)),
      pool(threads) {
  if (bytes != nullptr) dot = available_dots(level).back();
}

void Machine::share(int64_t count, double cycles, FunctionRef<void(ThreadPool::Claims&)> work) {
  constexpr double kCyclesWorthSharing = 8000;
  pool.share(count, cycles < kCyclesWorthSharing, work);
}

void Machine::for_each(int64_t count, double cycles, FunctionRef<void(int64_t, int)> task) {
  share(count, cycles, [&](ThreadPool::Claims& claims) {
    while (const auto index = claims.next()) task(*index, claims.worker());
  });
}

}  // namespace conrod::cpu
