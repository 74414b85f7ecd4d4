#include "tools/rewrite/equivalents.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "tools/rewrite/rules.h"

namespace conrod::tools::rewrite {
namespace {

using Name = std::string;

/// Writes a formula for a node whose first input, `x`, has a known type.
struct Formula {
  Draft& draft;
  const onnx::Node& node;
  Name x;
  ir::Type type;

  Name operator()(const char* op_type, Strings inputs) const {
    return draft.add(op_type, std::move(inputs));
  }
  Name operator()(const char* op_type, const Name& a, double b) const {
    return draft.add(op_type, {a, number(b)});
  }
  Name number(double value) const { return draft.number(value, type.dtype); }
  /// Equal takes floats only from opset 11 on.
  bool can_compare() const { return draft.opset() >= 11; }
};

Name round_to_even(const Formula& f) {
  const Name floor = f("Floor", {f.x});
  const Name fraction = f("Sub", {f.x, floor});
  const Name odd = f("Sub", {floor, f("Mul", f("Floor", {f("Mul", floor, 0.5)}), 2)});
  const Name nearest = f("Where", {f("Greater", fraction, 0.5), f("Add", floor, 1), floor});
  return f("Where", {f("Equal", fraction, 0.5), f("Add", {floor, odd}), nearest});
}

Name or_equal(const Formula& f) {
  const char* strict = is(f.node, "LessOrEqual") ? "Less" : "Greater";
  return f("Or", {f(strict, f.node.inputs), f("Equal", f.node.inputs)});
}

Name exclusive_or(const Formula& f) {
  if (f.draft.opset() < 7) return "";
  return f("And", {f("Or", f.node.inputs), f("Not", {f("And", f.node.inputs)})});
}

Name sign(const Formula& f) {
  const Name unless_positive = f("Where", {f("Less", f.x, 0), f.number(-1), f.x});
  return f("Where", {f("Greater", f.x, 0), f.number(1), unless_positive});
}

Name is_nan(const Formula& f) { return f.can_compare() ? f("Not", {f("Equal", {f.x, f.x})}) : ""; }

Name is_infinite(const Formula& f) {
  const bool positive = attribute<int64_t>(f.node, "detect_positive", 1) != 0;
  const bool negative = attribute<int64_t>(f.node, "detect_negative", 1) != 0;
  if (!f.can_compare() || (!positive && !negative)) return "";
  return f("Equal", positive && negative ? f("Abs", {f.x}) : f.x, positive ? INFINITY : -INFINITY);
}

Name shrink(const Formula& f) {
  if (!is_float(f.type.dtype)) return "";
  const float bias = attribute(f.node, "bias", 0.0F);
  const float limit = attribute(f.node, "lambd", 0.5F);
  const Name above = f("Where", {f("Greater", f.x, limit), f("Sub", f.x, bias), f.number(0)});
  return f("Where", {f("Less", f.x, -limit), f("Add", f.x, bias), above});
}

Name hard_swish(const Formula& f) {
  return f("Mul",
           {f.x, f.draft.add("HardSigmoid", {f.x}, {{"alpha", {1.0F / 6}}, {"beta", {0.5F}}})});
}

Name mish(const Formula& f) { return f("Mul", {f.x, f("Tanh", {f("Softplus", {f.x})})}); }

Name celu(const Formula& f) {
  const float alpha = attribute(f.node, "alpha", 1.0F);
  return alpha > 0 ? f("Mul", f("Elu", {f("Div", f.x, alpha)}), alpha) : "";
}

Name gelu(const Formula& f) {
  Name curve;
  if (attribute<std::string>(f.node, "approximate", "none") == "tanh") {
    const Name cubic = f("Mul", f("Mul", {f("Mul", {f.x, f.x}), f.x}), 0.044715);
    curve = f("Tanh", {f("Mul", f("Add", {f.x, cubic}), std::sqrt(2 / std::numbers::pi))});
  } else {
    curve = f("Erf", {f("Div", f.x, std::numbers::sqrt2)});
  }
  return f("Mul", f("Mul", {f.x, f("Add", curve, 1)}), 0.5);
}

Name cast_like(const Formula& f) {
  const ir::Type* like = f.draft.type(f.node.inputs[1]);
  if (like == nullptr) return "";
  onnx::Attributes attributes = f.node.attributes;
  attributes["to"] = {static_cast<int64_t>(like->dtype)};
  return f.draft.add("Cast", {f.x}, attributes);
}

/// `x` over the root of its mean square along the axes from `first` on, computed in float32 at
/// least.
Name normalised(const Formula& f, Name x, int rank, int64_t first, bool centres) {
  Shape axes(rank - (first < 0 ? first + rank : first));
  std::iota(axes.begin(), axes.end(), rank - std::ssize(axes));
  const DType wide = bits_of(f.type.dtype) < 32 ? DType::Float32 : f.type.dtype;
  if (wide != f.type.dtype) x = f.draft.cast(x, wide);
  if (centres) x = f("Sub", {x, f.draft.reduce("ReduceMean", x, axes, true)});
  const Name squares = f.draft.reduce("ReduceMean", f("Mul", {x, x}), axes, true);
  const Name epsilon = f.draft.number(attribute(f.node, "epsilon", 1e-5F), wide);
  x = f("Div", {x, f("Sqrt", {f("Add", {squares, epsilon})})});
  return wide != f.type.dtype ? f.draft.cast(x, f.type.dtype) : x;
}

Name layer_norm(const Formula& f) {
  const ir::Type* scale = f.draft.type(f.node.inputs[1]);
  if (scale == nullptr || scale->dtype != f.type.dtype) return "";
  const Name unit = normalised(f, f.x, f.type.rank(), attribute<int64_t>(f.node, "axis", -1),
                               is(f.node, "LayerNormalization"));
  const Name scaled = f("Mul", {unit, f.node.inputs[1]});
  return input_of(f.node, 2).empty() ? scaled : f("Add", {scaled, f.node.inputs[2]});
}

Name group_norm(const Formula& f) {
  if (!f.type.shape[1].is_constant()) return "";
  const auto groups = attribute<int64_t>(f.node, "num_groups", 1);
  Name rows = normalised(f, f.draft.reshape(f.x, {0, groups, -1}), 3, 2, true);
  // Before opset 21, the scale and the bias are for each group and not for each channel.
  if (f.draft.opset() >= 21) rows = f.draft.reshape(rows, {0, f.type.shape[1].value(), -1});
  const Name scaled = f("Mul", {rows, f.draft.unsqueeze(f.node.inputs[1], {1})});
  const Name shifted = f("Add", {scaled, f.draft.unsqueeze(f.node.inputs[2], {1})});
  return f("Reshape", {shifted, f("Shape", {f.x})});
}

Name triangle(const Formula& f) {
  if (f.type.dtype == DType::String) return "";
  const auto positions = [&](int64_t axis) {
    const Name size = f("Gather", {f("Shape", {f.x}), f.draft.add(Tensor::scalar(axis))});
    return f("Range", {f.draft.number(0, DType::Int64), size, f.draft.number(1, DType::Int64)});
  };
  const Name rows = f.draft.unsqueeze(positions(f.type.rank() - 2), {1});
  const Name diagonals = f("Sub", {positions(f.type.rank() - 1), rows});
  const Name given = input_of(f.node, 1);
  const Name last = given.empty() ? f.draft.number(0, DType::Int64) : given;
  const char* beyond = attribute<int64_t>(f.node, "upper", 1) != 0 ? "Less" : "Greater";
  const Name outside = f(beyond, {diagonals, last});
  // ONNX Runtime has no Where for booleans.
  if (f.type.dtype == DType::Bool) return f("And", {f("Not", {outside}), f.x});
  return f("Where", {outside, f.number(0), f.x});
}

Name clip(const Formula& f) {
  const Name raised = input_of(f.node, 1).empty() ? f.x : f("Max", {f.x, f.node.inputs[1]});
  return input_of(f.node, 2).empty() ? raised : f("Min", {raised, f.node.inputs[2]});
}

/// Squeeze or Unsqueeze.
Name as_reshape(const Formula& f) {
  const ir::Type* y = f.draft.type(f.node.outputs[0]);
  if (y == nullptr) return "";
  if (const auto shape = constant_shape(f.type.shape, y->shape))
    return f.draft.reshape(f.x, *shape);
  // Without `allowzero`, a size that comes to 0 would be misread.
  if (f.draft.opset() < 14) return "";
  Shape positions;
  for (const ir::Dim& size : y->shape) {
    positions.push_back(std::ranges::find(f.type.shape, size) - f.type.shape.begin());
  }
  const Name sizes_and_one = f.draft.concat({f("Shape", {f.x}), f.draft.ints({1})});
  return f.draft.add("Reshape", {f.x, f("Gather", {sizes_and_one, f.draft.ints(positions)})},
                     {{"allowzero", {int64_t{1}}}});
}

Name equivalent(Draft& draft, const onnx::Node& node) {
  static const std::map<std::string_view, Name (*)(const Formula&)> formulas = {
      {"CastLike", cast_like},
      {"Celu", celu},
      {"Clip", clip},
      {"Gelu", gelu},
      {"GreaterOrEqual", or_equal},
      {"GroupNormalization", group_norm},
      {"HardSwish", hard_swish},
      {"IsInf", is_infinite},
      {"IsNaN", is_nan},
      {"LayerNormalization", layer_norm},
      {"LessOrEqual", or_equal},
      {"Mish", mish},
      {"RMSNormalization", layer_norm},
      {"Round", round_to_even},
      {"Shrink", shrink},
      {"Sign", sign},
      {"Squeeze", as_reshape},
      {"Trilu", triangle},
      {"Unsqueeze", as_reshape},
      {"Xor", exclusive_or},
  };
  if (is(node, "Einsum")) return spell_einsum(draft, node);
  const auto formula = formulas.find(node.op_type);
  const ir::Type* type = draft.type(input_of(node, 0));
  if (formula == formulas.end() || type == nullptr) return "";
  return formula->second({draft, node, node.inputs[0], *type});
}

bool is_lacking(const Draft& draft, const onnx::Node& node, const Target& target) {
  if (is_any(node, {"Squeeze", "Unsqueeze"}))
    return node.inputs.size() > 1 && target < Target{8, 0};
  if (is(node, "Clip")) {
    const auto is_computed = [&](size_t i) {
      return !input_of(node, i).empty() && draft.constant(node.inputs[i]) == nullptr;
    };
    return (is_computed(1) || is_computed(2)) && target < Target{8, 2};
  }
  return node.domain.empty() && !has_operator(target, node.op_type);
}

}  // namespace

bool spell_out(onnx::Graph& graph, Ledger& ledger, const Target& target, Census& spelt) {
  bool found = false;
  for (onnx::Node& node : graph.nodes) {
    onnx::edit_subgraphs(
        node, [&](onnx::Graph& inner) { found |= spell_out(inner, ledger, target, spelt); });
  }
  found |= sweep(graph, ledger, [&](Draft& draft, const onnx::Node& node) {
    Name better = is_lacking(draft, node, target) ? equivalent(draft, node) : "";
    if (!better.empty()) ++spelt[node.op_type];
    return better;
  });
  return found;
}

}  // namespace conrod::tools::rewrite
