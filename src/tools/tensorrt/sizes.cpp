#include "tools/tensorrt/sizes.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/report.h"
#include "lower/analysis.h"
#include "reference/evaluate.h"
#include "tools/tensorrt/interface.h"

namespace conrod::tools::tensorrt {
namespace {

namespace op = ir::op;

/// Tried in this order, and before any other size.
constexpr std::array<int64_t, 14> kUsualSizes = {224, 256, 128, 64, 32,  16,  8,
                                                 4,   3,   2,   1,  512, 640, 1024};
constexpr int64_t kLargestTried = 4096;

bool may_hold_sizes(const ir::Type& type) {
  return type.is_tensor() && (type.dtype == DType::Int32 || type.dtype == DType::Int64) &&
         type.rank() <= 1 && ir::is_static(type.shape);
}

ir::Values read_on_host(const ir::Node& node) {
  if (node.op.is<op::ReadSizes>()) return node.inputs;
  ir::Values values;
  if (const auto* deferred = node.op.as<op::Deferred>()) {
    for (const int i : deferred->region->inspected_inputs()) values.push_back(node.inputs[i]);
  }
  return values;
}

bool settles(const ir::Binding& binding, const ir::Dim& dim) {
  ir::Symbols symbols;
  dim.collect_symbols(symbols);
  return std::ranges::all_of(symbols, [&](const auto& name) { return binding.contains(name); });
}

bool holds(const op::Require& fact, const ir::Binding& binding) {
  using Relation = op::Require::Relation;
  const int64_t a = fact.a.evaluate(binding);
  const int64_t b = fact.b.evaluate(binding);
  switch (fact.relation) {
    case Relation::AtMost: return a <= b;
    case Relation::EqualOrOne: return a == b || a == 1;
    case Relation::Broadcastable: return a == b || a == 1 || b == 1;
    default: return a == b;
  }
}

/// Changes open sizes until the graph's requirements hold, or no one change gets any further.
class Search {
 public:
  Search(const ir::Graph& graph, const ir::Binding& start, ir::Symbols open, ir::Symbols batches)
      : open_(std::move(open)), batches_(std::move(batches)) {
    for (const ir::Node& node : graph.nodes) {
      const auto* fact = node.op.as<op::Require>();
      if (fact != nullptr && settles(start, fact->a) && settles(start, fact->b)) {
        facts_.push_back(fact);
      }
    }
  }

  ir::Binding from(ir::Binding binding) const {
    for (size_t reached = reach(binding); reached < facts_.size();) {
      const ir::Binding best = best_change(binding, reached);
      if (best == binding) break;
      binding = best;
      reached = reach(binding);
    }
    return binding;
  }

 private:
  /// How many requirements hold before one does not.
  size_t reach(const ir::Binding& binding) const {
    const auto met = [&](const op::Require* fact) { return holds(*fact, binding); };
    return std::ranges::find_if_not(facts_, met) - facts_.begin();
  }

  /// The sets of symbols to give one size: all but the batch, as for a square, and then each alone.
  std::vector<ir::Symbols> moves(const op::Require& broken) const {
    ir::Symbols involved;
    broken.a.collect_symbols(involved);
    broken.b.collect_symbols(involved);
    std::vector<ir::Symbols> sets(1);
    for (const bool batch : {false, true}) {
      for (const std::string& symbol : involved) {
        if (!open_.contains(symbol) || batches_.contains(symbol) != batch) continue;
        if (!batch) sets.front().insert(symbol);
        sets.push_back({symbol});
      }
    }
    return sets;
  }

  ir::Binding best_change(const ir::Binding& binding, size_t reached) const {
    const op::Require& broken = *facts_[reached];
    ir::Binding best = binding;
    for (const ir::Symbols& symbols : moves(broken)) {
      ir::Binding trial = binding;
      for (int64_t i = -std::ssize(kUsualSizes); i < kLargestTried; ++i) {
        const int64_t size = i < 0 ? kUsualSizes[i + std::ssize(kUsualSizes)] : i + 1;
        for (const std::string& symbol : symbols) trial[symbol] = size;
        const size_t further = holds(broken, trial) ? reach(trial) : 0;
        if (further == facts_.size()) return trial;
        if (further <= reached) continue;
        best = trial;
        reached = further;
      }
      check_interrupt();
    }
    return best;
  }

  ir::Symbols open_;
  ir::Symbols batches_;
  std::vector<const op::Require*> facts_;
};

/// A picture's channels and sides, a clip's frames, or the length of a text.
int64_t likely_size(const ir::Dims& shape, int axis) {
  const int rank = static_cast<int>(shape.size());
  if (rank < 4) return 128;
  const bool channels_last = shape.back().is_constant() && shape.back().value() <= 4;
  const int height = rank - (channels_last ? 3 : 2);
  if (axis >= height) return 224;
  return axis == 1 && !channels_last ? 3 : 16;
}

Shapes shapes_under(const engine::Signature& signature, Shapes shapes, const ir::Binding& binding) {
  for (const engine::Port& port : signature.inputs()) {
    if (!port.type.is_tensor()) continue;
    shapes.try_emplace(port.name, ir::evaluate(port.type.shape, binding));
  }
  return shapes;
}

}  // namespace

std::set<std::string> shape_tensors(const ir::Graph& graph,
                                    const std::vector<onnx::ValueInfo>& inputs) {
  ir::Values pending;
  for (const ir::Node& node : graph.nodes) {
    for (const ir::Value value : read_on_host(node)) pending.push_back(value);
  }
  std::set<ir::Value> reached;
  while (!pending.empty()) {
    const ir::Value value = pending.back();
    pending.pop_back();
    if (!may_hold_sizes(value.type()) || !reached.insert(value).second) continue;
    pending.insert(pending.end(), value.node->inputs.begin(), value.node->inputs.end());
  }
  std::set<std::string> names;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (reached.contains(graph.inputs[i])) names.insert(inputs.at(i).name);
  }
  return names;
}

std::set<std::string> shape_tensors(const engine::Imported& imported) {
  std::vector<onnx::ValueInfo> inputs;
  for (const engine::Port& port : imported.signature.inputs()) inputs.push_back({port.name});
  return shape_tensors(imported.graph, inputs);
}

Tensor shape_tensor(const engine::Port& port, const Shape& values) {
  const Shape shape = ir::evaluate(port.type.shape);
  CONROD_CHECK(element_count(shape) == std::ssize(values),
               "{} is a shape tensor, {}, but {} values are given for it\n"
               "  give its elements, not its shape",
               in_quotes(port.name), port, values.size());
  return reference::convert(Tensor::of(shape, values), port.type.dtype);
}

Shape known_sizes(const ir::Dims& dims, const ir::Binding& binding) {
  Shape shape;
  for (const ir::Dim& dim : dims) {
    shape.push_back(settles(binding, dim) ? std::max<int64_t>(dim.evaluate(binding), -1) : -1);
  }
  return shape;
}

std::vector<ir::Type> output_types(onnx::Model model, const engine::Signature& signature,
                                   const Shapes& shapes, const Shapes& values) {
  model = with_shapes(std::move(model), shapes);
  for (const auto& [name, elements] : values) {
    const engine::Port& port = signature.inputs()[signature.input_index(name)];
    model.graph.initializers.push_back({name, shape_tensor(port, elements)});
  }
  const lower::Analysis analysis = lower::analyse(std::make_shared<onnx::Model>(std::move(model)));
  if (!analysis.builds()) lower::lower(analysis.model);  // for its error
  std::vector<ir::Type> types;
  for (const ir::Value output : analysis.lowered.graph.outputs) types.push_back(output.type());
  return types;
}

Shapes working_shapes(const engine::Imported& imported, const Shapes& given, const Shapes& values,
                      int64_t batch) {
  const engine::Signature& signature = imported.signature;
  const std::vector<std::string> unbound = signature.unbound(signature.bind(given));
  ir::Binding start = signature.guess(given);
  if (unbound.empty()) return shapes_under(signature, given, start);

  const ir::Symbols open(unbound.begin(), unbound.end());
  ir::Symbols batches;
  for (const engine::Port& port : signature.inputs()) {
    for (int axis = 0; axis < port.type.rank(); ++axis) {
      const std::string* symbol = port.type.shape[axis].symbol_name();
      if (symbol == nullptr || !open.contains(*symbol)) continue;
      if (axis == 0) batches.insert(*symbol);
      if (axis == 0 && given.empty()) start[*symbol] = batch;
      start.try_emplace(*symbol, likely_size(port.type.shape, axis));
    }
  }

  // A branch may hide requirements, which only the whole model at those sizes shows.
  const Search search(imported.graph, start, open, batches);
  std::vector<Shapes> tried;
  std::string first_failure;
  for (size_t attempt = 0; attempt <= kUsualSizes.size(); ++attempt) {
    for (const std::string& symbol : open) {
      if (attempt > 0 && !batches.contains(symbol)) start[symbol] = kUsualSizes[attempt - 1];
    }
    Shapes shapes = shapes_under(signature, given, search.from(start));
    if (std::ranges::count(tried, shapes) > 0) continue;
    try {
      output_types(*imported.model, signature, shapes, values);
      return shapes;
    } catch (const Error& error) {
      if (tried.empty()) first_failure = error.what();
      tried.push_back(shapes);
    }
  }
  fail("{}\n  no size that was tried for {} works: give the inputs' shapes", first_failure,
       join(open, ", ", in_quotes));
}

}  // namespace conrod::tools::tensorrt
