// The operators that can be lowered. Each family lists its own, in a file under operators/.
#pragma once

#include <span>
#include <string_view>

#include "lower/call.h"

namespace conrod::lower {

/// Gives the node's outputs. Those that it does not want may be null or missing.
using Lowering = Exprs (*)(Call& call);

struct Operator {
  /// For example "Conv", or "com.microsoft::Gelu" outside the default domain. The domain "*"
  /// stands for any.
  std::string_view name;
  Lowering lowering;
  /// What docs/operators.md should say of it, if anything.
  std::string_view remark = {};

  bool is_plugin() const { return name.starts_with("*::"); }
};
using Operators = std::vector<Operator>;

struct Family {
  std::string_view title;
  Operators operators;
};

constexpr int64_t kNewestOpset = 29;

const std::vector<Family>& families();
/// Null if there is no such operator.
const Operator* find_operator(const onnx::Node& node);
/// The node's operator as `Operator::name` spells it.
std::string operator_name(const onnx::Node& node);

Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators control_operators();
Operators conversion_operators();
Operators convolution_operators();
Operators detection_operators();
Operators fused_layer_operators();
Operators fused_operators();
Operators gguf_operators();
Operators indexing_operators();
Operators normalisation_operators();
Operators plugin_operators();
Operators pooling_operators();
Operators product_operators();
Operators quantisation_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators slicing_operators();
Operators source_operators();
Operators string_operators();
Operators unique_operators();
Operators withdrawn_operators();

}  // namespace conrod::lower
