#include "reference/interpreter.h"

#include <bit>
#include <utility>

#include "base/error.h"
#include "base/report.h"
#include "ir/infer.h"
#include "reference/evaluate.h"
#include "reference/operations.h"

namespace conrod::reference {
namespace {

namespace op = ir::op;

/// Runs `work`, and gives its errors the origins of `node`.
template <class Work>
decltype(auto) on_behalf_of(const ir::Node& node, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (node.origins.empty()) throw;
    ir::fail_at(node.origins, error.what());
  }
}

const Tensor& as_tensor(const Datum& datum) {
  const auto* tensor = std::get_if<Tensor>(&datum);
  CONROD_CHECK(tensor != nullptr, "a sequence or an empty optional is given in place of a tensor");
  return *tensor;
}

bool defines(const ir::Node& node, const ir::Dim& dim) {
  return dim.symbol_name() != nullptr && std::ranges::count(node.defines, *dim.symbol_name()) > 0;
}

/// Binds the symbols that first appear in the node's types, from the shapes that it really gave.
void bind_shapes(const ir::Node& node, const Data& results, ir::Binding& binding) {
  for (size_t i = 0; i < results.size(); ++i) {
    const ir::Type& type = node.types[i];
    if (!type.is_tensor()) continue;
    const Tensor& tensor = as_tensor(results[i]);
    CONROD_CHECK(tensor.rank() == type.rank(), "{} is given where {} is expected", tensor, type);
    for (int axis = 0; axis < type.rank(); ++axis) {
      const std::string* name = type.shape[axis].symbol_name();
      if (name == nullptr) continue;
      const auto [entry, added] = binding.try_emplace(*name, tensor.shape()[axis]);
      if (!added && defines(node, type.shape[axis])) entry->second = tensor.shape()[axis];
    }
  }
}

void bind_values(const ir::Dims& symbols, const Tensor& values, ir::Binding& binding) {
  for (size_t i = 0; i < symbols.size(); ++i) {
    const int64_t value = values.data<int64_t>()[i];
    const ir::Interval bounds = symbols[i].bounds();
    CONROD_CHECK(value >= bounds.low && value <= bounds.high,
                 "it is given {} where a number from {} to {} is needed", value, bounds.low,
                 bounds.high);
    if (const std::string* name = symbols[i].symbol_name()) binding.insert_or_assign(*name, value);
  }
}

/// Joins what each trip of a loop gives for one of its results.
class Trips {
 public:
  void add(const Tensor& trip) {
    if (!first_) first_ = trip;
    CONROD_CHECK(trip.shape() == first_->shape() && trip.dtype() == first_->dtype(),
                 "its trips give {} and {}, which cannot be stacked", *first_, trip);
    Shape shape = trip.shape();
    shape.insert(shape.begin(), 1);
    parts_.push_back(trip.reshaped(shape));
    // A small tensor takes several times the memory of its elements, so those are joined early.
    if (trip.byte_size() > kSmallBytes || ++loose_ < kMostLoose) return;
    const Tensor block = concat(Tensors(parts_.end() - loose_, parts_.end()), 0);
    parts_.resize(parts_.size() - std::exchange(loose_, 0));
    parts_.push_back(block);
  }

  Tensor stacked(const ir::Node& loop, const ir::Type& type, const ir::Binding& binding) const {
    if (first_) return concat(parts_, 0);
    Shape shape = {0};
    for (int axis = 1; axis < type.rank(); ++axis) {
      shape.push_back(defines(loop, type.shape[axis]) ? 0 : type.shape[axis].evaluate(binding));
    }
    return {type.dtype, shape};
  }

 private:
  static constexpr int64_t kSmallBytes = 4096;
  static constexpr int kMostLoose = 256;

  std::optional<Tensor> first_;
  Tensors parts_;
  int loose_ = 0;
};

}  // namespace

/// The results of a graph's nodes, each kept until its last use.
class Interpreter::Frame {
 public:
  explicit Frame(const ir::Graph& graph) : slots_(std::bit_ceil(2 * graph.nodes.size() + 1)) {
    for (const ir::Node& node : graph.nodes) {
      for (const ir::Value& input : node.inputs) ++slot(input.node).uses;
    }
    for (const ir::Value& output : graph.outputs) ++slot(output.node).uses;
  }

  void keep(const ir::Node& node, Data results) {
    if (results.empty()) return;
    if (Slot& kept = slot(&node); kept.uses > 0) kept.results = std::move(results);
  }

  void fetch(const ir::Values& values, Data& data) {
    for (const ir::Value& value : values) {
      Slot& kept = slot(value.node);
      if (--kept.uses > 0) {
        data.push_back(kept.results[value.index]);
      } else {
        data.push_back(std::move(kept.results[value.index]));
        kept.results.clear();
      }
    }
  }

 private:
  struct Slot {
    const ir::Node* node = nullptr;
    int uses = 0;
    Data results;
  };

  /// An open hash table, which costs a run one allocation however many nodes there are.
  Slot& slot(const ir::Node* node) {
    for (size_t at = std::bit_cast<uintptr_t>(node) * 0x9e3779b97f4a7c15U >> 32U;; ++at) {
      Slot& found = slots_[at & (slots_.size() - 1)];
      if (found.node == nullptr) found.node = node;
      if (found.node == node) return found;
    }
  }

  std::vector<Slot> slots_;
};

Data Interpreter::run(const ir::Graph& graph, Data inputs, ir::Binding binding) {
  CONROD_CHECK(inputs.size() == graph.inputs.size(), "a graph of {} inputs is given {}",
               graph.inputs.size(), inputs.size());
  Frame frame(graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Node& node = *graph.inputs[i].node;
    Data given;
    given.push_back(std::move(inputs[i]));
    on_behalf_of(node, [&] { bind_shapes(node, given, binding); });
    frame.keep(node, std::move(given));
  }
  Data arguments;
  for (const ir::Node& node : graph.nodes) {
    if (node.op.is<op::Input>()) continue;
    frame.fetch(node.inputs, arguments);
    Data results = run_node(node, arguments, binding);
    arguments.clear();
    if (results.size() != node.types.size()) {
      ir::fail_at(node.origins,
                  fmt::format("it gave {} results, not {}", results.size(), node.types.size()));
    }
    if (!node.defines.empty()) on_behalf_of(node, [&] { bind_shapes(node, results, binding); });
    frame.keep(node, std::move(results));
  }
  frame.fetch(graph.outputs, arguments);
  return arguments;
}

Data Interpreter::run_node(const ir::Node& node, Data& inputs, ir::Binding& binding) {
  if (const auto* fact = node.op.as<op::Require>()) {
    on_behalf_of(node, [&] {
      ir::settle(
          {fact->a.evaluate(binding), fact->relation, fact->b.evaluate(binding), fact->message});
    });
    return {};
  }
  if (const auto* read = node.op.as<op::ReadSizes>()) {
    on_behalf_of(node, [&] { bind_values(read->symbols, read_integers(inputs[0]), binding); });
    return {};
  }
  if (const auto* branch = node.op.as<op::If>()) {
    const bool holds = read_scalar(node, inputs[0]) != 0;
    inputs.erase(inputs.begin());
    return run(holds ? *branch->then_branch : *branch->else_branch, std::move(inputs), binding);
  }
  if (node.op.is<op::Loop>()) return run_loop(node, std::move(inputs), binding);
  if (const auto* deferred = node.op.as<op::Deferred>()) {
    for (const int i : deferred->region->inspected_inputs()) inputs[i] = to_host(inputs[i]);
    return run_deferred(*deferred, std::move(inputs));
  }
  return on_behalf_of(node, [&] { return evaluate(node, inputs, binding); });
}

Data Interpreter::run_loop(const ir::Node& node, Data inputs, const ir::Binding& binding) {
  const op::Loop& loop = *node.op.as<op::Loop>();
  const int64_t limit = read_scalar(node, inputs[0]);
  bool proceed = read_scalar(node, inputs[1]) != 0;
  inputs[1] = Tensor::scalar(true).reshaped(Shape(loop.body->inputs[1].rank(), 1));
  std::vector<Trips> stacked(loop.results.size() - loop.carried);
  for (int64_t trip = 0; proceed && trip < limit; ++trip) {
    check_interrupt();
    inputs[0] = Tensor::scalar(trip);
    // Copying a carried sequence would cost as much as its length, on every trip.
    Data arguments;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const bool is_carried = i >= 2 && i < 2 + loop.carried;
      arguments.push_back(is_carried ? std::move(inputs[i]) : Datum(inputs[i]));
    }
    Data outputs = run(*loop.body, std::move(arguments), binding);
    proceed = read_scalar(node, outputs[0]) != 0;
    std::move(outputs.begin() + 1, outputs.begin() + 1 + loop.carried, inputs.begin() + 2);
    for (size_t i = 0; i < stacked.size(); ++i) {
      const Datum part = to_host(outputs[1 + loop.carried + i]);
      on_behalf_of(node, [&] { stacked[i].add(as_tensor(part)); });
    }
  }
  Data results(inputs.begin() + 2, inputs.begin() + 2 + loop.carried);
  for (const Trips& trips : stacked) {
    const ir::Type& type = loop.results[results.size()];
    results.emplace_back(on_behalf_of(node, [&] { return trips.stacked(node, type, binding); }));
  }
  return results;
}

Tensor Interpreter::read_integers(const Datum& datum) {
  return convert(as_tensor(to_host(datum)), DType::Int64);
}

int64_t Interpreter::read_scalar(const ir::Node& node, const Datum& datum) {
  return on_behalf_of(node, [&] {
    const Tensor tensor = read_integers(datum);
    CONROD_CHECK(tensor.count() == 1, "a condition or a trip limit has {} elements, not 1",
                 tensor.count());
    return *tensor.data<int64_t>();
  });
}

Data Interpreter::evaluate(const ir::Node& node, const Data& inputs, const ir::Binding& binding) {
  Data on_host;
  on_host.reserve(inputs.size());
  for (const Datum& input : inputs) on_host.push_back(to_host(input));
  return reference::evaluate(node.op, on_host, binding);
}

Data Interpreter::run_deferred(const op::Deferred& op, Data inputs) {
  const ir::Graph graph = op.region->lower(inputs);
  return run(graph, std::move(inputs));
}

}  // namespace conrod::reference
