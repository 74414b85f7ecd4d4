#include "tools/rewrite/rules.h"

#include <array>

#include "reference/evaluate.h"

namespace conrod::tools::rewrite {
namespace {

using RuleFunction = std::string (*)(Draft&, const onnx::Node&);

constexpr auto kExactRules = std::to_array<RuleFunction>(
    {drop_identity, merge_casts, merge_concats, merge_transposes, merge_slices, shorten_sizes,
     merge_views, fix_expanded_shape, pad_in_convolution});
constexpr auto kRoundingRules = std::to_array<RuleFunction>({fold_into_weights, make_gemm});

constexpr int kMostSweeps = 16;

std::string first_that_applies(std::span<const RuleFunction> rules, Draft& draft,
                               const onnx::Node& node) {
  for (const RuleFunction rule : rules) {
    if (std::string better = rule(draft, node); !better.empty()) return better;
  }
  return "";
}

bool is_filled_with(const Tensor* tensor, double number) {
  constexpr int64_t kMostExamined = 4096;
  if (tensor == nullptr || tensor->count() > kMostExamined) return false;
  const Tensor wide = reference::convert(*tensor, DType::Float64);
  return std::ranges::count(wide.values<double>(), number) == wide.count();
}

/// Whether every value of `from` is one of `to`.
bool fits_in(DType from, DType to) {
  if (from == DType::Bool) return is_integer(to) || to == DType::Float32 || to == DType::Float64;
  if (is_integer(from) && is_integer(to)) {
    return bits_of(from) < bits_of(to) && (is_unsigned(from) || !is_unsigned(to));
  }
  return (is_integer(from) || is_float(from)) && (to == DType::Float32 || to == DType::Float64) &&
         2 * bits_of(from) <= bits_of(to);
}

}  // namespace

std::string drop_identity(Draft& draft, const onnx::Node& node) {
  if (is(node, "Identity")) return input_of(node, 0);
  if (is(node, "Constant") && node.attributes.contains("value")) {
    return draft.add(attribute(node, "value", Tensor()));
  }
  if (is_any(node, {"Relu", "Abs", "Floor", "Ceil", "Round", "Not", "Neg"})) {
    const onnx::Node* before = draft.maker(input_of(node, 0));
    if (before == nullptr || !is(*before, node.op_type)) return "";
    return is_any(node, {"Not", "Neg"}) ? before->inputs[0] : node.inputs[0];
  }
  const ir::Type* result = draft.type(node.outputs[0]);
  if (!is_any(node, {"Add", "Sub", "Mul", "Div"}) || result == nullptr) return "";
  for (size_t i = 0; i < (is_any(node, {"Add", "Mul"}) ? 2 : 1); ++i) {
    const ir::Type* operand = draft.type(node.inputs[i]);
    if (operand != nullptr && *operand == *result &&
        is_filled_with(draft.constant(node.inputs[1 - i]), is_any(node, {"Add", "Sub"}) ? 0 : 1)) {
      return node.inputs[i];
    }
  }
  return "";
}

std::string merge_casts(Draft& draft, const onnx::Node& node) {
  const onnx::Node* before = is(node, "Cast") ? draft.maker(input_of(node, 0)) : nullptr;
  if (before == nullptr || !is(*before, "Cast")) return "";
  const ir::Type* first = draft.type(before->inputs[0]);
  const ir::Type* middle = draft.type(node.inputs[0]);
  const ir::Type* last = draft.type(node.outputs[0]);
  if (first == nullptr || middle == nullptr || last == nullptr) return "";
  if (!fits_in(first->dtype, middle->dtype)) return "";
  if (first->dtype == last->dtype) return before->inputs[0];
  // TensorRT casts uint8 to nothing but a float.
  if (first->dtype == DType::UInt8 && !is_float(last->dtype)) return "";
  if (!fits_in(first->dtype, last->dtype)) return "";
  return draft.cast(before->inputs[0], last->dtype);
}

std::string merge_concats(Draft& draft, const onnx::Node& node) {
  if (!is(node, "Concat")) return "";
  const auto axis = attribute<int64_t>(node, "axis", 1);
  onnx::Node merged = node;
  merged.inputs.clear();
  for (const std::string& part : node.inputs) {
    const onnx::Node* inner = draft.sole_maker(part);
    if (inner != nullptr && is(*inner, "Concat") && attribute<int64_t>(*inner, "axis", 1) == axis) {
      merged.inputs.insert(merged.inputs.end(), inner->inputs.begin(), inner->inputs.end());
    } else {
      merged.inputs.push_back(part);
    }
  }
  return merged.inputs != node.inputs ? draft.add(std::move(merged)) : "";
}

void apply_rules(onnx::Graph& graph, Ledger& ledger, bool may_round) {
  for (onnx::Node& node : graph.nodes) {
    onnx::edit_subgraphs(node, [&](onnx::Graph& inner) { apply_rules(inner, ledger, may_round); });
  }
  const auto any_rule = [&](Draft& draft, const onnx::Node& node) {
    const std::string better = first_that_applies(kExactRules, draft, node);
    return better.empty() && may_round ? first_that_applies(kRoundingRules, draft, node) : better;
  };
  for (int round = 0; round < kMostSweeps; ++round) {
    if (!sweep(graph, ledger, any_rule)) break;
  }
}

}  // namespace conrod::tools::rewrite
