#include "ir/builder.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/limits.h"
#include "ir/infer.h"

namespace conrod::ir {
namespace {

/// Longer integer tensors are data, not shapes.
constexpr int64_t kMostSizes = 64;

/// Empty for a node that must stay apart from its twins.
std::string identity(const Op& op, const Values& inputs, const std::vector<std::string>& defines) {
  const auto* host = op.as<op::Host>();
  if (!defines.empty() || op.is<op::Input, op::Deferred>() || (host != nullptr && !host->pure)) {
    return "";
  }
  std::string key = op.identity();
  for (const Value& input : inputs) {
    key += fmt::format(" {}.{}", static_cast<const void*>(input.node), input.index);
  }
  return key;
}

bool changes_nothing(const Op& op, const Values& inputs, const std::vector<Type>& types) {
  if (inputs.size() != 1 || types.size() != 1 || !(inputs[0].type() == types[0])) return false;
  if (const auto* transpose = op.as<op::Transpose>())
    return std::ranges::is_sorted(transpose->order);
  if (const auto* slice = op.as<op::Slice>()) {
    return std::ranges::all_of(slice->step, [](int64_t step) { return step == 1; });
  }
  if (const auto* map = op.as<op::Map>()) return map->fn == Fn::Cast || map->fn == Fn::Bitcast;
  return op.is<op::Reshape, op::Broadcast, op::Concat, op::Reduce>();
}

template <class T>
Dims elements_of(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

}  // namespace

Builder::Builder(Graph& graph, Folder folder)
    : graph_(graph), folder_(folder), position_(graph.nodes.end()) {}

Node* Builder::remember(Node& node) {
  const std::string key = identity(node.op, node.inputs, node.defines);
  if (key.empty()) return nullptr;
  Node* first = file(key, &node);
  return first != &node ? first : nullptr;
}

Node* Builder::twin_of(std::string_view key) const {
  Node* const* found = known_.find(Digest::of(key));
  return found != nullptr ? *found : nullptr;
}

Node* Builder::file(std::string_view key, Node* node) {
  Node*& first = known_[Digest::of(key)];
  if (first == nullptr) first = node;
  return first;
}

Node& Builder::insert(Node node) {
  Node& added = *graph_.nodes.insert(position_, std::move(node));
  for (const Value& input : added.inputs) input.node->users.push_back(&added);
  return added;
}

Values Builder::add(const Op& op, const Values& inputs, std::vector<std::string> defines) {
  constexpr int64_t kInputsLikeANode = 8;
  graph_.ledger().operations += 1 + std::ssize(inputs) / kInputsLikeANode;
  if (const auto* requirement = op.as<op::Require>(); requirement && settle(*requirement))
    return {};
  std::vector<Type> input_types;
  for (const Value& input : inputs) {
    CONROD_CHECK(input, "a required input is missing");
    input_types.push_back(input.type());
  }
  Inference inference = infer(op, input_types);
  for (const op::Require& requirement : inference.requirements) add(requirement, {});
  if (changes_nothing(op, inputs, inference.types)) return inputs;

  const std::string key = identity(op, inputs, defines);
  if (Node* twin = twin_of(key)) return twin->outputs();
  if (folder_ != nullptr && !op.is<op::Input, op::Constant, op::Require, op::ReadSizes>()) {
    if (std::optional<Values> folded = folder_(*this, op, inputs, inference.types)) {
      // Each trip of an unrolled loop asks for the same work on its weights.
      const bool is_weights = folded->size() == 1 && folded->front().constant() != nullptr;
      if (is_weights && !key.empty()) file(key, folded->front().node);
      return *folded;
    }
  }
  Node& node = insert({op, inputs, std::move(inference.types), origins_, std::move(defines)});
  if (!key.empty()) file(key, &node);
  return node.outputs();
}

Value Builder::input(const Type& type, std::vector<std::string> defines) {
  return graph_.inputs.emplace_back(add(op::Input{type}, {}, std::move(defines))[0]);
}

Value Builder::scalar(double value, DType dtype) {
  if (dtype == DType::Float32) return constant(Tensor::scalar(static_cast<float>(value)));
  return cast(constant(Tensor::scalar(value)), dtype);
}

Value Builder::sizes(const Dims& values) {
  return (*this)(op::Sizes{DType::Int64, {std::ssize(values)}, values});
}

Dims Builder::read_sizes(Value integers, Interval bounds) {
  if (std::optional<Dims> known = known_sizes(integers)) return *known;
  const std::string key =
      fmt::format("{} {} {}", identity(op::ReadSizes{}, {integers}, {}), bounds.low, bounds.high);
  if (const Node* twin = twin_of(key)) return twin->op.as<op::ReadSizes>()->symbols;
  Dims symbols;
  std::vector<std::string> names;
  const int64_t count = product(integers.shape()).value();
  CONROD_CHECK(count <= limits::kItems, "{} is too long to hold sizes", integers.type());
  graph_.ledger().operations += count;
  for (int64_t left = count; left > 0; --left) {
    symbols.push_back(graph_.fresh_symbol(bounds));
    names.push_back(*symbols.back().symbol_name());
  }
  if (symbols.empty()) return symbols;
  add(op::ReadSizes{symbols}, {integers}, std::move(names));
  file(key, &*std::prev(position_));
  return symbols;
}

void Builder::require(const Dim& a, op::Require::Relation relation, const Dim& b,
                      std::string message) {
  add(op::Require{a, relation, b, std::move(message)}, {});
}

Value Builder::transpose_matrix(Value x) {
  CONROD_CHECK(x.rank() >= 2, "{} is not a matrix", x.type());
  Axes order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-1], order.end()[-2]);
  return transpose(x, order);
}

Value Builder::slice(Value x, int axis, const Dim& start, const Dim& size, int64_t step) {
  CONROD_CHECK(axis >= 0 && axis < x.rank(), "{} has no axis {}", x.type(), axis);
  op::Slice slice{Dims(x.rank(), 0), x.shape(), Shape(x.rank(), 1)};
  slice.start[axis] = start;
  slice.size[axis] = size;
  slice.step[axis] = step;
  return (*this)(slice, {x});
}

Value Builder::reduce(op::Reduce::Kind kind, Value x, Axes axes) {
  std::ranges::sort(axes);
  return (*this)(op::Reduce{kind, std::move(axes)}, {x});
}

std::optional<Dims> known_sizes(Value value) {
  if (const auto* sizes = value.from<op::Sizes>()) return sizes->values;
  const Tensor* tensor = value.constant();
  if (tensor == nullptr || tensor->count() > kMostSizes) return std::nullopt;
  switch (tensor->dtype()) {
    case DType::Int64: return elements_of<int64_t>(*tensor);
    case DType::Int32: return elements_of<int32_t>(*tensor);
    case DType::Bool: return elements_of<uint8_t>(*tensor);
    default: return std::nullopt;
  }
}

}  // namespace conrod::ir
