#include "tools/verify/divergence.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/report.h"
#include "engine/pins.h"
#include "reference/evaluate.h"
#include "reference/fold_later.h"
#include "reference/interpreter.h"
#include "tools/verify/difference.h"

namespace conrod::tools {
namespace {

/// A count sketch: each element is added to one bucket with a sign, both drawn from its position.
/// It is linear, and keeps Euclidean lengths.
class Sketch {
 public:
  explicit Sketch(const Tensor& tensor) : shape_(tensor.shape()) {
    const Tensor floats = reference::convert(tensor, DType::Float32);
    for (uint64_t hash = 0; const float x : floats.values<float>()) {
      hash += 0x9e3779b97f4a7c15U;
      const uint64_t mixed = (hash ^ hash >> 31U) * 0xbf58476d1ce4e5b9U;
      if (std::isfinite(x)) {
        buckets_[mixed >> 56U] += (mixed >> 55U & 1U) != 0 ? x : -x;
        squares_ += double{x} * x;
      } else {
        non_finite_ += mixed;
      }
    }
  }

  double error_against(const Sketch& expected) const {
    if (shape_ != expected.shape_ || non_finite_ != expected.non_finite_) return INFINITY;
    double sum = 0;
    for (size_t i = 0; i < buckets_.size(); ++i)
      sum += std::pow(buckets_[i] - expected.buckets_[i], 2);
    return std::sqrt(expected.squares_ > 0 ? sum / expected.squares_ : sum);
  }

 private:
  Shape shape_;
  std::array<double, 256> buckets_{};
  double squares_ = 0;
  /// Stands for the positions of NaNs and infinities.
  uint64_t non_finite_ = 0;
};

bool is_real(DType dtype) { return is_float(dtype) || is_integer(dtype) || dtype == DType::Bool; }

std::map<std::string, double> errors_by_name(const AsWritten& model, const Data& inputs,
                                             const AsWritten& other, const Data& other_inputs) {
  std::set<std::string> output_names;
  for (const onnx::ValueInfo& output : model.model().graph.outputs)
    output_names.insert(output.name);
  std::map<std::string, Sketch> sketches;
  std::map<std::string, Tensor> outputs;
  progress("comparing tensors", 0, 2);
  other.run(other_inputs, [&](const std::string& name, const Tensor& value) {
    if (output_names.contains(name)) {
      outputs.try_emplace(name, value);
    } else if (is_real(value.dtype())) {
      sketches.try_emplace(name, value);
    }
  });
  std::map<std::string, double> errors;
  progress("comparing tensors", 1, 2);
  model.run(inputs, [&](const std::string& name, const Tensor& value) {
    if (outputs.contains(name)) {
      errors[name] = difference(value, outputs.at(name)).error;
    } else if (sketches.contains(name) && is_real(value.dtype())) {
      errors[name] = Sketch(value).error_against(sketches.at(name));
    }
  });
  return errors;
}

/// The values that the first `count` of `nodes` hand to the rest, or to the caller.
ir::Values values_across(const std::vector<ir::Node*>& nodes, size_t count,
                         const ir::Values& outputs) {
  std::set<ir::Value> needed(outputs.begin(), outputs.end());
  for (size_t i = count; i < nodes.size(); ++i)
    needed.insert(nodes[i]->inputs.begin(), nodes[i]->inputs.end());
  ir::Values values;
  for (size_t i = 0; i < count; ++i) {
    for (const ir::Value& value : nodes[i]->outputs()) {
      if (needed.contains(value) && value.constant() == nullptr) values.push_back(value);
    }
  }
  return values;
}

}  // namespace

ModelComparison compare_models(const AsWritten& model, const Data& inputs, const AsWritten& other,
                               const Data& other_inputs, double tolerance) {
  const std::map<std::string, double> errors = errors_by_name(model, inputs, other, other_inputs);
  const onnx::Graph& graph = model.model().graph;
  ModelComparison comparison;
  // For each tensor that is wrong, the place in `comparison.nodes` where that began.
  std::map<std::string, size_t> blames;
  const auto earliest = [&](const auto& items, const auto& name_of) {
    std::optional<size_t> first;
    for (const auto& item : items) {
      const auto found = blames.find(std::invoke(name_of, item));
      if (found != blames.end()) first = std::min(first.value_or(found->second), found->second);
    }
    return first;
  };
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const std::optional<size_t> inherited = earliest(graph.nodes[index].inputs, std::identity());
    for (const std::string& name : graph.nodes[index].outputs) {
      const auto error = errors.find(name);
      if (error == errors.end()) {
        if (inherited) blames[name] = *inherited;
        continue;
      }
      if (error->second > tolerance) blames[name] = inherited.value_or(comparison.nodes.size());
      comparison.nodes.push_back({engine::source_of(graph.nodes, index), error->second});
    }
  }
  if (const auto first = earliest(graph.outputs, &onnx::ValueInfo::name))
    comparison.first_wrong = comparison.nodes[*first];
  return comparison;
}

std::optional<Divergence> find_wrong_rewrite(ir::Graph graph, const Data& inputs,
                                             FunctionRef<void(ir::Graph&)> rewrite,
                                             double tolerance) {
  std::vector<ir::Node*> nodes;
  for (ir::Node& node : graph.nodes) nodes.push_back(&node);
  const ir::Values outputs = graph.outputs;
  const auto error_after = [&](size_t count) {
    progress("checking rewrites", 0, 0);
    graph.outputs = values_across(nodes, count, outputs);
    ir::Graph head = ir::specialise(graph, {}, reference::fold_later);
    const Data expected = reference::Interpreter().run(head, inputs);
    rewrite(head);
    return largest_error(reference::Interpreter().run(head, inputs), expected);
  };
  size_t right = 0;
  size_t wrong = nodes.size();
  double error = error_after(wrong);
  if (error <= tolerance) return std::nullopt;
  while (wrong - right > 1) {
    const size_t middle = (right + wrong) / 2;
    if (const double found = error_after(middle); found > tolerance) {
      wrong = middle;
      error = found;
    } else {
      right = middle;
    }
  }
  const ir::Origins& origins = nodes[wrong - 1]->origins;
  return origins.empty() ? std::nullopt : std::optional(Divergence{*origins.front(), error});
}

}  // namespace conrod::tools
