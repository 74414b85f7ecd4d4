#include "cpu/decoder.h"

#include <algorithm>

namespace conrod::cpu {
namespace {

/// The rows of a panel that are floats at one time. They stay in the second-level cache.
constexpr int64_t kDecodedDepth = 1024;

}  // namespace

Decoder::Decoder(const Problem& problem, int64_t rows, Workspace& workspace)
    : op_(*problem.group.anchored<ir::op::CodedMatMul>()),
      kernels_(simd::code_kernels(problem.machine.isa)->at(op_.bits / 8)),
      in_registers_(rows <= std::ssize(kernels_.multiply)),
      floats_(workspace.add<float>(kDecodedDepth * simd::kMaxPanel, problem.machine.threads())) {}

void Decoder::multiply(const Packing& packing, const Rows& rows, int64_t strip, const float* words,
                       const simd::Sink& sink, const plan::Arguments& arguments, int worker) const {
  float* floats = floats_.in(arguments, worker);
  for (int64_t column = 0; column < packing.width(strip); column += packing.panel_width()) {
    const simd::CodedPanel panel = {words + column * packing.depth(),
                                    std::min(packing.panel_width(), packing.width(strip) - column),
                                    op_.block};
    if (in_registers_) {
      kernels_.multiply.at(rows.count - 1)(panel, rows.starts, rows.depth, sink.at(0, column));
      continue;
    }
    for (int64_t first = 0; first < rows.depth; first += kDecodedDepth) {
      const int64_t depth = std::min(kDecodedDepth, rows.depth - first);
      kernels_.decode(panel, first, depth, floats);
      packing.multiply_panel({rows.starts, rows.count, depth, nullptr, first}, floats,
                             panel.columns,
                             sink.at(0, column).partial(first == 0, first + depth == rows.depth));
    }
  }
}

}  // namespace conrod::cpu
