#include "engine/quantise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "base/error.h"
#include "engine/layer_weights.h"
#include "engine/pins.h"

namespace conrod::engine {
namespace {

using lower::Analysis;
using onnx::Node;

bool is(const Node& node, std::string_view type) {
  return node.domain.empty() && node.op_type == type;
}

bool is_sum(const Node& node) { return is(node, "Add") && node.inputs.size() == 2; }

template <class T>
T attribute_of(const Node& node, std::string_view name, T otherwise) {
  const auto found = node.attributes.find(name);
  const T* value = found != node.attributes.end() ? std::get_if<T>(&found->second.value) : nullptr;
  return value != nullptr ? *value : otherwise;
}

bool is_finite(const Tensor& floats) {
  return std::ranges::all_of(floats.values<float>(), [](float x) { return std::isfinite(x); });
}

/// Input `index` of `node`, if that is a float32 constant.
std::optional<Tensor> constant_input(const Analysis& model, const Node& node, size_t index) {
  const lower::Fact* fact =
      index < node.inputs.size() ? model.facts.find(node.inputs[index]) : nullptr;
  return fact != nullptr && fact->type.dtype == DType::Float32 ? fact->constant : std::nullopt;
}

/// Where a layer's weights have their output channels.
int channel_axis(const Node& layer) {
  return is(layer, "Conv") || attribute_of<int64_t>(layer, "transB", 0) != 0 ? 0 : 1;
}

bool gains_from_int8(const Analysis& model, const Node& node) {
  // Integer products take four channels at a time, and a shallow one spends more on converting
  // than it saves. That leaves depthwise layers and those that read a picture in floating point.
  constexpr int64_t kFewestChannels = 4;
  constexpr int64_t kLeastDepth = 16;
  const bool conv = is(node, "Conv");
  if (!conv && !is(node, "MatMul") && !is(node, "Gemm")) return false;
  const std::optional<Tensor> weights = constant_input(model, node, 1);
  if (!weights || weights->count() == 0 || model.facts.find(node.outputs[0]) == nullptr)
    return false;
  if (conv ? weights->shape()[1] < kFewestChannels : weights->rank() != 2) return false;
  return weights->count() / weights->shape()[channel_axis(node)] >= kLeastDepth &&
         !constant_input(model, node, 0) && is_finite(*weights);
}

void count_reads(const onnx::Graph& graph, std::map<std::string, int>& reads) {
  for (const onnx::ValueInfo& output : graph.outputs) ++reads[output.name];
  for (const Node& node : graph.nodes) {
    for (const std::string& input : node.inputs) ++reads[input];
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value))
        count_reads(**body, reads);
    }
  }
}

class Quantiser {
 public:
  Quantiser(const Analysis& original, const Choices& choices)
      : original_(original),
        nodes_(original.model->graph.nodes),
        ranges_(choices.ranges),
        means_(choices.means),
        pinned_(pinned_nodes(*original.model, choices)),
        model_(*original.model) {
    count_reads(original.model->graph, reads_);
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      sources_.push_back(std::make_shared<ir::Source>(source_of(nodes_, index)));
      for (const std::string& name : nodes_[index].outputs) makers_[name] = index;
      for (const std::string& name : nodes_[index].inputs) last_readers_[name] = index;
    }
    for (const int layer : quantised_layers(original, choices)) {
      layers_.insert(layer);
      stored_as_levels_.insert(nodes_[layer].inputs[0]);
    }
  }

  Analysis run() && {
    model_.graph.nodes.clear();
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      if (layers_.contains(index)) {
        add_layer(index);
      } else if (!folded_.contains(index)) {
        add(with_quantised_shortcut(index), {sources_[index]});
      }
    }
    Analysis analysis = lower::analyse(std::make_shared<onnx::Model>(std::move(model_)));
    CONROD_CHECK(analysis.builds(),
                 "a fault in Conrod: the model does not build in int8\n"
                 "  please report it, with the model");
    for (ir::Node& node : analysis.lowered.graph.nodes) restore(node.origins, *analysis.model);
    return analysis;
  }

 private:
  void add(Node node, ir::Origins origins) {
    model_.graph.nodes.push_back(std::move(node));
    origins_.push_back(std::move(origins));
  }

  std::string fresh_name(const std::string& stem, std::string_view role) {
    std::string name = fmt::format("{} ({})", stem, role);
    while (original_.facts.find(name) != nullptr || makers_.contains(name) ||
           !reads_.emplace(name, 1).second) {
      name += '\'';
    }
    return name;
  }

  std::string add_constant(const std::string& stem, std::string_view role, Tensor value) {
    model_.graph.initializers.push_back({fresh_name(stem, role), std::move(value)});
    return model_.graph.initializers.back().name;
  }

  /// The tensor after a trip through uint8, which all its readers share.
  const std::string& rounded(const std::string& tensor, int reader) {
    const auto [entry, is_new] = rounded_.try_emplace(tensor);
    if (!is_new) return entry->second;
    const Range& range = ranges_.at(tensor);
    const float step = step_of(range);
    const auto zero_level = static_cast<uint8_t>(std::lrint(-std::min(range.low, 0.0F) / step));
    const std::string scale = add_constant(tensor, "scale", Tensor::scalar(step));
    const std::string zero = add_constant(tensor, "zero", Tensor::scalar(zero_level));
    const std::string levels = fresh_name(tensor, "levels");
    entry->second = fresh_name(tensor, "rounded");
    const int maker = makers_.contains(tensor) ? makers_.at(tensor) : reader;
    add({.op_type = "QuantizeLinear", .inputs = {tensor, scale, zero}, .outputs = {levels}},
        {sources_[maker]});
    add({.op_type = "DequantizeLinear",
         .inputs = {levels, scale, zero},
         .outputs = {entry->second}},
        {sources_[reader]});
    return entry->second;
  }

  void add_layer(int index) {
    Node layer = nodes_[index];
    ir::Origins origins = {sources_[index]};
    const std::string stem = layer.outputs[0];
    Tensor weights = constant_input(original_, layer, 1).value();
    if (const std::optional<Filters> filters = with_batch_norm(layer)) {
      const int norm = last_readers_.at(stem);
      folded_.insert(norm);
      origins.push_back(sources_[norm]);
      weights = filters->weights;
      layer.inputs.resize(2);
      layer.inputs.push_back(add_constant(stem, "bias", filters->bias.value()));
      layer.outputs[0] = nodes_[norm].outputs[0];
    }
    const int axis = channel_axis(layer);
    const Int8Weights rounded_weights = to_int8(weights, axis);
    const auto& [levels, scales] = rounded_weights;
    layer.inputs[0] = rounded(layer.inputs[0], index);
    layer.inputs[1] = fresh_name(stem, "weights");
    add({.op_type = "DequantizeLinear",
         .inputs = {add_constant(stem, "weight levels", levels),
                    add_constant(stem, "weight scales", scales),
                    add_constant(stem, "weight zeros", Tensor::zeros(DType::Int8, scales.shape()))},
         .outputs = {layer.inputs[1]},
         .attributes = {{"axis", {int64_t{axis}}}}},
        {sources_[index]});
    if (is(layer, "Conv")) convolved_.insert(layer.outputs[0]);
    const std::optional<Tensor> correction =
        correction_for(nodes_[index], weights, rounded_weights);
    if (!correction) return add(std::move(layer), origins);
    const std::string result = std::exchange(layer.outputs[0], fresh_name(stem, "uncorrected"));
    add(layer, origins);
    add({.op_type = "Add",
         .inputs = {layer.outputs[0], add_constant(stem, "correction", *correction)},
         .outputs = {result}},
        origins);
  }

  /// What to add to a layer's result so that rounding its weights leaves its mean where it was.
  std::optional<Tensor> correction_for(const Node& layer, const Tensor& weights,
                                       const Int8Weights& rounded) const {
    const int axis = channel_axis(layer);
    const auto means = means_.find(layer.outputs[0]);
    const int64_t channels = weights.shape()[1 - axis] * attribute_of<int64_t>(layer, "group", 1);
    if (means == means_.end() || std::ssize(means->second) != channels) return std::nullopt;
    const Tensor shortfall = mean_shortfall(weights, rounded, axis, means->second);
    for (float& x : shortfall.values<float>()) x *= attribute_of(layer, "alpha", 1.0F);
    Shape shape(weights.rank() - 1, 1);
    shape[0] = shortfall.count();
    return shortfall.reshaped(shape);
  }

  /// The filters that do the work of a convolution and of the batch normalisation after it.
  std::optional<Filters> with_batch_norm(const Node& conv) const {
    const std::string& result = conv.outputs[0];
    const std::optional<int> reader = only_reader(result);
    if (!is(conv, "Conv") || !reader) return std::nullopt;
    const Node& norm = nodes_[*reader];
    const bool in_order = *reader > makers_.at(result);
    if (!is(norm, "BatchNormalization") || !in_order || norm.outputs.size() != 1 ||
        attribute_of<int64_t>(norm, "training_mode", 0) != 0) {
      return std::nullopt;
    }
    const Filters filters{constant_input(original_, conv, 1).value(),
                          constant_input(original_, conv, 2)};
    if (!filters.bias && conv.inputs.size() > 2 && !conv.inputs[2].empty()) return std::nullopt;
    std::vector<Tensor> numbers;
    for (size_t i = 1; i <= 4; ++i) {
      const std::optional<Tensor> vector = constant_input(original_, norm, i);
      if (!vector || vector->shape() != Shape{filters.weights.shape()[0]}) return std::nullopt;
      numbers.push_back(*vector);
    }
    Filters folded = fold_batch_norm(filters, {numbers[0], numbers[1], numbers[2], numbers[3],
                                               attribute_of(norm, "epsilon", 1e-5F)});
    return is_finite(folded.weights) ? std::optional(folded) : std::nullopt;
  }

  /// The input of a sum that it should read as levels, so that no floats are stored.
  std::optional<int> shortcut_of(const Node& sum) const {
    for (const int side : {0, 1}) {
      if (convolved_.contains(sum.inputs[1 - side]) && stored_as_levels_.contains(sum.inputs[side]))
        return side;
    }
    return projection_of(sum);
  }

  /// Of two convolutions, only one can do the adding, and the other's result waits in memory.
  std::optional<int> projection_of(const Node& sum) const {
    // A channel that a ReLU removes can widen a range so far that the others have no levels left.
    constexpr float kCoarsest = 3;
    const auto may_wait = [&](const std::string& tensor) {
      return convolved_.contains(tensor) && reads_.at(tensor) == 1 && ranges_.contains(tensor) &&
             ranges_.at(tensor).low < ranges_.at(tensor).high &&
             shape_of(tensor) == shape_of(sum.outputs[0]);
    };
    if (!std::ranges::all_of(sum.inputs, may_wait)) return std::nullopt;
    const auto step = [&](const std::string& tensor) { return step_of(ranges_.at(tensor)); };
    const int side = step(sum.inputs[1]) < step(sum.inputs[0]) ? 1 : 0;
    const std::string result = activated(sum.outputs[0]);
    const bool is_fine =
        stored_as_levels_.contains(result) && step(sum.inputs[side]) <= kCoarsest * step(result);
    return is_fine ? std::optional(side) : std::nullopt;
  }

  std::optional<ir::Dims> shape_of(const std::string& tensor) const {
    const lower::Fact* fact = original_.facts.find(tensor);
    return fact != nullptr ? std::optional(fact->type.shape) : std::nullopt;
  }

  /// The result of the ReLU or Clip that alone reads `tensor`, or else `tensor`.
  std::string activated(const std::string& tensor) const {
    const std::optional<int> reader = only_reader(tensor);
    const bool is_activated =
        reader && (is(nodes_[*reader], "Relu") || is(nodes_[*reader], "Clip"));
    return is_activated ? nodes_[*reader].outputs[0] : tensor;
  }

  std::optional<int> only_reader(const std::string& tensor) const {
    if (!last_readers_.contains(tensor) || reads_.at(tensor) != 1) return std::nullopt;
    return last_readers_.at(tensor);
  }

  Node with_quantised_shortcut(int index) {
    Node node = nodes_[index];
    if (!is_sum(node) || pinned_.contains(label_of(*sources_[index]))) return node;
    if (const std::optional<int> side = shortcut_of(node))
      node.inputs[*side] = rounded(node.inputs[*side], index);
    return node;
  }

  void restore(ir::Origins& origins, const onnx::Model& lowered) const {
    const std::vector<Node>& nodes = lowered.graph.nodes;
    ir::Origins restored;
    for (const auto& source : origins) {
      const bool of_main_graph =
          source->graph_size == std::ssize(nodes) &&
          label_of(*source) == label_of(source_of(nodes, source->number - 1));
      ir::merge_origins(restored,
                        of_main_graph ? origins_[source->number - 1] : ir::Origins{source});
    }
    origins = std::move(restored);
  }

  const Analysis& original_;
  const std::vector<Node>& nodes_;
  const Ranges& ranges_;
  const Means& means_;
  const std::map<std::string, std::string> pinned_;
  ir::Origins sources_;
  std::map<std::string, int> reads_;
  std::map<std::string, int> makers_;
  std::map<std::string, int> last_readers_;
  std::set<int> layers_;
  std::set<int> folded_;
  std::set<std::string> stored_as_levels_;
  /// The results of quantised convolutions.
  std::set<std::string> convolved_;
  std::map<std::string, std::string> rounded_;
  onnx::Model model_;
  /// For each node of `model_`, the original's nodes that it works for.
  std::vector<ir::Origins> origins_;
};

bool quantises(const std::vector<Node>& nodes) {
  for (const Node& node : nodes) {
    const std::string& type = node.op_type;
    if (type.ends_with("uantizeLinear") || type.starts_with("QLinear") ||
        type.ends_with("Integer")) {
      return true;
    }
    for (const auto& [name, attribute] : node.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value);
      if (body != nullptr && quantises((*body)->nodes)) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<int> quantisable_layers(const Analysis& model) {
  const std::vector<Node>& nodes = model.model->graph.nodes;
  std::vector<int> layers;
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (gains_from_int8(model, nodes[index])) layers.push_back(index);
  }
  return layers;
}

std::vector<std::string> summed_convolutions(const Analysis& model,
                                             const std::vector<int>& layers) {
  const std::vector<Node>& nodes = model.model->graph.nodes;
  std::set<std::string> convolved;
  for (const int layer : layers) {
    if (is(nodes[layer], "Conv")) convolved.insert(nodes[layer].outputs[0]);
  }
  std::vector<std::string> summed;
  const auto is_convolved = [&](const std::string& name) { return convolved.contains(name); };
  for (const Node& node : nodes) {
    if (is(node, "BatchNormalization") && is_convolved(node.inputs[0])) {
      convolved.insert(node.outputs[0]);
    } else if (is_sum(node) && std::ranges::all_of(node.inputs, is_convolved)) {
      summed.insert(summed.end(), node.inputs.begin(), node.inputs.end());
    }
  }
  return summed;
}

int64_t depth_of(const Analysis& model, int layer) {
  const Node& node = model.model->graph.nodes[layer];
  const Tensor weights = constant_input(model, node, 1).value();
  return weights.count() / weights.shape()[channel_axis(node)];
}

int input_channel_axis(const Node& layer, int rank) {
  if (is(layer, "Conv")) return 1;
  return attribute_of<int64_t>(layer, "transA", 0) != 0 ? 0 : rank - 1;
}

std::vector<int> quantised_layers(const Analysis& model, const Choices& choices) {
  const std::vector<Node>& nodes = model.model->graph.nodes;
  const auto pinned = pinned_nodes(*model.model, choices);
  std::vector<int> layers = quantisable_layers(model);
  std::erase_if(layers, [&](int index) {
    return !choices.ranges.contains(nodes[index].inputs[0]) ||
           pinned.contains(label_of(source_of(nodes, index)));
  });
  return layers;
}

Analysis quantise(const Analysis& model, const Choices& choices) {
  return Quantiser(model, choices).run();
}

bool is_quantised(const onnx::Model& model) {
  return quantises(model.graph.nodes) ||
         std::ranges::any_of(model.functions,
                             [](const onnx::Function& body) { return quantises(body.nodes); });
}

float step_of(const Range& range) {
  constexpr float kSteps = 255;
  const float step = std::max(range.high, 0.0F) / kSteps - std::min(range.low, 0.0F) / kSteps;
  return step >= std::numeric_limits<float>::min() ? step : 1;
}

}  // namespace conrod::engine
