#include "cuda/joint.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "cuda/formula.h"
#include "cuda/product.h"
#include "cuda/volume.h"
#include "reference/evaluate.h"

namespace conrod::cuda {
namespace {

namespace op = ir::op;
using plan::Operand;
using Step = plan::Formula::Step;

/// A joint's copy of the weights comes on top of the step's, and large layers gain little by it.
constexpr int64_t kMostWeights = 1 << 19;

/// A block's last runs may lie past the last column, and it copies their constants all the same.
int64_t padded_runs(int64_t columns) { return ceil_div(columns, kRun) + kMostRunsInBlock - 1; }

/// [run][block][row][channel].
Tensor pack_blocks(const Pointwise& layer) {
  const Tensor weights = reference::convert(layer.weights.dense_constant(), layer.element);
  const int64_t depth = layer.depth();
  const int64_t blocks = layer.depth_blocks();
  Tensor packed = Tensor::zeros(DType::UInt16, {padded_runs(layer.columns()), blocks, kRun * kRun});
  for (int64_t column = 0; column < layer.columns(); ++column) {
    const int64_t row = packed_row(column) % kRun;
    for (int64_t channel = 0; channel < depth; channel += kRun) {
      const int64_t block = column / kRun * blocks + channel / kRun;
      std::copy_n(weights.data<uint16_t>() + column * depth + channel,
                  std::min(kRun, depth - channel),
                  packed.data<uint16_t>() + (block * kRun + row) * kRun);
    }
  }
  return packed;
}

/// Each pair of rows twice, as a thread's sums lie in its registers.
Tensor pack_shifts(const Pointwise& layer) {
  Tensor packed = Tensor::zeros(DType::Float32, {padded_runs(layer.columns()) * 2 * kRun});
  for (int64_t column = 0; layer.shifts && column < layer.columns(); ++column) {
    const int64_t row = packed_row(column);
    float* pair = packed.data<float>() + row / 2 * 4;
    pair[row % 2] = pair[2 + row % 2] = layer.shifts->data<float>()[column];
  }
  return packed;
}

/// [run][tap][channel].
Tensor pack_filters(const Operand& filters, DType element) {
  const Tensor rounded =
      reference::convert(reference::convert(filters.dense_constant(), element), DType::Float32);
  const int64_t channels = rounded.shape()[0];
  const int64_t taps = rounded.count() / channels;
  Tensor packed = Tensor::zeros(DType::Float32, {padded_runs(channels), taps, kRun});
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      packed.data<float>()[(channel / kRun * taps + tap) * kRun + channel % kRun] =
          rounded.data<float>()[channel * taps + tap];
    }
  }
  return packed;
}

}  // namespace

std::optional<Pointwise> Pointwise::of(const plan::Group& group, const Toolbox& toolbox) {
  if (!group.anchor || !group.anchor->is<op::Conv, op::MatMul>()) return std::nullopt;
  const auto* conv = group.anchored<op::Conv>();
  const int rank = group.output().rank();
  Operand weights = group.inputs[1];
  const DType element = toolbox.stored(weights.dtype);
  if (!weights.constant || !ir::is_static(weights.shape) || !toolbox.gpu.multiplies(element) ||
      group.inputs[0].dtype != element || group.inputs[0].rank() != rank ||
      !is_float(group.output().dtype)) {
    return std::nullopt;
  }
  if (conv != nullptr && (conv->groups != 1 || !is_pointwise(conv->window))) return std::nullopt;

  const int column_axis = conv != nullptr ? 0 : weights.rank() - 1;
  const int depth_axis = conv != nullptr ? 1 : weights.rank() - 2;
  const ir::Dim count = ir::product(weights.shape);
  for (ir::Dims* dims : {&weights.shape, &weights.strides})
    *dims = {(*dims)[column_axis], (*dims)[depth_axis]};
  if (count == 0 || count.value() > kMostWeights || count != ir::product(weights.shape))
    return std::nullopt;

  const int channel_axis = conv != nullptr ? 1 : rank - 1;
  Pointwise layer{group, {plan::row_major(rank), {channel_axis}}, weights, std::nullopt, element};
  std::erase(layer.indexing[0], channel_axis);
  layer.shifts = take_bias(layer.group, layer.indexing[1]);
  return layer;
}

bool Pointwise::loads_pieces() const {
  return !group.inputs[0].constant && is_vectorised(group.inputs[0], indexing, 8);
}

int64_t instructions_of(const plan::Formula& formula) {
  constexpr int64_t kSlowFunction = 8;
  using ir::Fn;
  constexpr std::array kQuick = {Fn::Add, Fn::Sub, Fn::Mul, Fn::Min, Fn::Max, Fn::Cast, Fn::Where};
  int64_t count = 0;
  for (const int number : live_steps(formula)) {
    const Step& step = formula.steps[number];
    if (step.kind == Step::Kind::Load) ++count;
    if (step.kind == Step::Kind::Apply)
      count += std::ranges::count(kQuick, step.fn) > 0 ? 1 : kSlowFunction;
  }
  return count;
}

JointBuilder::JointBuilder(Toolbox& toolbox, std::string file, const plan::Group& first,
                           const plan::Group& second, const Indexing& indexing, int width)
    : toolbox_(toolbox),
      both_(plan::joined(first, second)),
      indexing_(indexing),
      source_(std::move(file), both_, indexing, width),
      chain_(toolbox, both_),
      reads_(chain_.read_by(both_)) {
  source_.first_formula(first, indexing, 8)
      .macro("ELEMENT", type_name(first.output().dtype).value());
  const Wires first_reads = chain_.read_by(first);
  for (size_t i = first.anchor_inputs; i < first.inputs.size(); ++i) reads_[i] = first_reads[i];
}

void JointBuilder::read_input() {
  reads_[0] = chain_.inputs[0];
  source_.input("X", 0, reads_[0].operand, indexing_, 8);
}

void JointBuilder::hold(const std::string& prefix, const Pointwise& layer) {
  hold_packed(prefix + "WEIGHTS", layer.weights, fmt::format("blocks of {}", layer.element),
              [&] { return pack_blocks(layer); });
  hold_floats(prefix + "SHIFTS", pack_shifts(layer));
}

void JointBuilder::hold_depthwise(const Operand& filters, const std::optional<Tensor>& biases,
                                  DType element) {
  hold_packed("FILTERS", filters, fmt::format("runs of filters in {}", element),
              [&] { return pack_filters(filters, element); });
  const Tensor padded =
      Tensor::zeros(DType::Float32, {padded_runs(filters.shape[0].value()) * kRun});
  if (biases) std::ranges::copy(biases->values<float>(), padded.data<float>());
  hold_floats("BIASES", padded);
}

void JointBuilder::hold_floats(const std::string& name, const Tensor& floats) {
  source_.slot(name);
  reads_.push_back(chain_.hold_vector(floats, DType::Float32));
}

void JointBuilder::hold_packed(const std::string& name, const Operand& constant,
                               const std::string& layout, FunctionRef<Tensor()> pack) {
  source_.slot(name);
  reads_.push_back(chain_.hold(toolbox_.weights.get(
      *constant.constant, fmt::format("{}{} as {}", constant.shape, constant.strides, layout),
      [&] { return toolbox_.memory->upload(pack()); })));
}

std::unique_ptr<plan::Kernel> JointBuilder::finish(const Grid& grid) && {
  chain_.add(generate(toolbox_, std::move(source_), grid), reads_, {chain_.output});
  return std::move(chain_).seal();
}

}  // namespace conrod::cuda
