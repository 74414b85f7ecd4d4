// int8 as QuantizeLinear and DequantizeLinear nodes, so that a calibrated model takes the road of
// one that came quantised.
#pragma once

#include <string>
#include <vector>

#include "engine/options.h"
#include "lower/analysis.h"

namespace conrod::engine {

/// The float32 convolutions and products with constant weights that gain from int8, as indices
/// into the main graph's nodes. The first input of each needs a range.
std::vector<int> quantisable_layers(const lower::Analysis& model);

/// The results of the convolutions among `layers` that are added to each other, as where a shortcut
/// projects. Given their ranges, one of each pair may be stored as levels.
std::vector<std::string> summed_convolutions(const lower::Analysis& model,
                                             const std::vector<int>& layers);

/// The multiplications that each result of a quantisable layer takes.
int64_t depth_of(const lower::Analysis& model, int layer);
/// The axis of its input that holds the channels.
int input_channel_axis(const onnx::Node& layer, int rank);

/// The quantisable layers that `choices` has a range for and does not pin.
std::vector<int> quantised_layers(const lower::Analysis& model, const Choices& choices);

/// The model with those layers reading uint8 activations and int8 weights, a scale to each output
/// channel. Its tensors keep their names, and its origins speak of the original's nodes.
lower::Analysis quantise(const lower::Analysis& model, const Choices& choices);

/// Whether the model as written has quantised operators.
bool is_quantised(const onnx::Model& model);

/// The step between two uint8 levels that cover `range` and zero.
float step_of(const Range& range);

}  // namespace conrod::engine
