// Maximum pooling of bytes, a pixel at a time.
#include <algorithm>
#include <cstring>
#include <limits>

#include "cpu/geometry.h"

namespace conrod::cpu {
namespace {

/// The copies let the compiler use one vector instruction for each run of bytes.
template <class Byte>
void raise_to(Byte* highest, const Byte* values, int64_t count) {
  constexpr int64_t kRun = 16;
  int64_t at = 0;
  for (; at + kRun <= count; at += kRun) {
    std::array<Byte, kRun> run{};
    std::memcpy(run.data(), highest + at, kRun);
    for (int64_t i = 0; i < kRun; ++i) run[i] = std::max(run[i], Byte{values[at + i]});
    std::memcpy(highest + at, run.data(), kRun);
  }
  for (; at < count; ++at) highest[at] = std::max(highest[at], values[at]);
}

double loads_of_a_line(const Geometry& geometry) {
  auto loads = static_cast<double>(geometry.axes[kWidth].out * geometry.channels);
  for (const Slide& slide : geometry.axes)
    loads *= static_cast<double>(std::min(slide.size, slide.in));
  return loads;
}

template <class Byte>
class BytePoolJob : public Job {
 public:
  explicit BytePoolJob(const Problem& problem)
      : Job(problem),
        geometry_(problem, problem.group.anchored<ir::op::Pool>()->window),
        out_pitch_(problem.group.output().pixel_pitch().value().evaluate(problem.binding)) {}

 private:
  void pool_line(const Byte* in, const std::array<int64_t, 3>& place, Byte* out) const {
    const auto& [batch, depth, height, width] = geometry_.axes;
    const auto [n, d, h] = place;
    const Slide::Taps frames = depth.taps(d);
    const Slide::Taps lines = height.taps(h);
    for (int64_t w = 0; w < width.out; ++w, out += out_pitch_) {
      const Slide::Taps pixels = width.taps(w);
      std::fill_n(out, geometry_.channels, std::numeric_limits<Byte>::lowest());
      for (int64_t i = 0; i < frames.count; ++i) {
        for (int64_t j = 0; j < lines.count; ++j) {
          const Byte* line = in + n * batch.step + depth.offset(d, frames.first + i) +
                             height.offset(h, lines.first + j);
          for (int64_t k = 0; k < pixels.count; ++k)
            raise_to(out, line + width.offset(w, pixels.first + k), geometry_.channels);
        }
      }
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    constexpr double kBytesPerCycle = 16;
    const double cycles =
        static_cast<double>(geometry_.lines()) * loads_of_a_line(geometry_) / kBytesPerCycle;
    machine_.for_each(geometry_.lines(), cycles, [&](int64_t line, int /*worker*/) {
      pool_line(static_cast<const Byte*>(arguments.inputs[0]), geometry_.place_of(line),
                static_cast<Byte*>(arguments.outputs[0]) +
                    line * geometry_.axes[kWidth].out * out_pitch_);
    });
  }

  Geometry geometry_;
  int64_t out_pitch_;
};

/// A line is one task, so one that would take too long to wait for is left to the reference.
LaunchPtr launch_byte_pool(const Problem& problem) {
  constexpr double kMostLoads = 1 << 28;
  const Geometry geometry(problem, problem.group.anchored<ir::op::Pool>()->window);
  if (loads_of_a_line(geometry) > kMostLoads) return nullptr;
  return problem.inputs[0].dtype == DType::UInt8 ? launch<BytePoolJob<uint8_t>>(problem)
                                                 : launch<BytePoolJob<int8_t>>(problem);
}

}  // namespace

Recipes byte_pool_recipes(const Problem& typical) {
  const ir::op::Pool& pool = *typical.group.anchored<ir::op::Pool>();
  const plan::Operand& x = typical.group.inputs[0];
  if ((x.dtype != DType::UInt8 && x.dtype != DType::Int8) || pool.kind != ir::op::Pool::Kind::Max ||
      !Geometry::serves(pool.window) || !x.pixel_pitch()) {
    return {};
  }
  return {{"byte pool", launch_byte_pool}};
}

}  // namespace conrod::cpu
