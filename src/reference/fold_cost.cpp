#include "reference/fold_cost.h"

#include <algorithm>
#include <cmath>

namespace conrod::reference {
namespace {

namespace op = ir::op;

/// Products run in vectors, so this many of their terms take the time of one byte.
constexpr double kTermsPerByte = 16;

double count_of(const ir::Dims& shape) {
  double count = 1;
  for (const ir::Dim& dim : shape) count *= dim.is_constant() ? double(dim.value()) : 1;
  return count;
}

double taps_of(const ir::Window& window) { return count_of(ir::to_dims(window.size)); }

double longest_text(const Tensor& tensor) {
  if (tensor.dtype() != DType::String) return 0;
  size_t longest = 0;
  for (const std::string& text : tensor.values<std::string>()) {
    longest = std::max(longest, text.size());
  }
  return static_cast<double>(sizeof(std::string) + longest);
}

/// The work on each element of the result, for the operations that combine many into one.
double work_per_result(const ir::Op& op, const ir::Values& inputs) {
  // Each tap of a window has an entry in a table.
  constexpr double kPerTap = 8;
  if (op.is<op::MatMul, op::CodedMatMul>()) return count_of({inputs[0].dim(-1)}) / kTermsPerByte;
  if (op.is<op::Conv, op::ConvTranspose>()) {
    const ir::Dims& weights = inputs[1].shape();
    const double taps = count_of({weights.begin() + 2, weights.end()});
    return taps * (kPerTap + count_of({inputs[0].dim(1)}) / kTermsPerByte);
  }
  if (const auto* pool = op.as<op::Pool>()) return taps_of(pool->window) * kPerTap;
  if (op.is<op::Attention>()) return count_of({inputs[1].dim(-2), inputs[1].dim(-1)});
  if (op.is<op::Nms, op::Suppress>()) return count_of(inputs[0].shape());
  // Only its boxes tell how many samples it takes.
  return op.is<op::RoiAlign>() ? INFINITY : 0;
}

}  // namespace

double fold_cost(const ir::Op& op, const ir::Values& inputs, const std::vector<ir::Type>& types) {
  if (op.is<op::Reshape>()) return 0;
  double given = 0;
  double texts = 0;
  for (const ir::Value& input : inputs) {
    given += static_cast<double>(input.constant()->count());
    texts += longest_text(*input.constant());
  }
  const bool reads_part = op.is<op::Slice, op::Gather, op::GatherElements, op::GatherNd>();
  double cost = reads_part ? 0 : given;
  for (const ir::Type& type : types) {
    // A size that depends on data is at most about that of the inputs.
    const double count = count_of(type.shape) * (ir::is_static(type.shape) ? 1 : given + texts);
    const double each = static_cast<double>(size_of(type.dtype)) + texts;
    cost = std::max(cost, count * std::max(each, work_per_result(op, inputs)));
  }
  return cost;
}

}  // namespace conrod::reference
