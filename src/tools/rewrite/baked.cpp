#include "tools/rewrite/baked.h"

#include <algorithm>

#include "tools/rewrite/draft.h"

namespace conrod::tools::rewrite {
namespace {

using ir::Dim;
using ir::Dims;

/// The product of some of a tensor's axes, multiplied by `times` and divided by `over`.
struct Size {
  int64_t times;
  int64_t over = 1;
  Shape axes;

  Dim of(const Dims& shape) const {
    Dim size = times;
    for (const int64_t axis : axes) size = size * shape[axis];
    return size / over;
  }
};

/// For each axis, and then for the end, how many elements lie along the axes before it. A free size
/// counts as a number that many others divide.
Shape offsets_of(const Dims& shape) {
  constexpr int64_t kAnySize = 960;
  ir::Symbols symbols;
  for (const Dim& dim : shape) dim.collect_symbols(symbols);
  ir::Binding binding;
  for (const std::string& symbol : symbols) binding[symbol] = kAnySize;
  Shape offsets = {1};
  for (const Dim& dim : shape) offsets.push_back(offsets.back() * dim.evaluate(binding));
  return offsets;
}

/// One pass over the graph. What follows a changed node must wait for the next.
class Pass {
 public:
  Pass(Ledger& ledger, const lower::Facts& before, std::optional<int64_t> old_batch)
      : draft_(ledger), before_(before), old_batch_(old_batch) {}

  /// `done` has the outputs of each node that was changed.
  void run(onnx::Graph& graph, onnx::NameSet& done) {
    onnx::NameSet waiting;
    for (onnx::Node& node : std::exchange(graph.nodes, {})) {
      const std::string id = join(node.outputs, " ");
      const Strings inputs = node.inputs;
      const bool waits = std::ranges::any_of(
          onnx::reads(node), [&](const std::string& name) { return waiting.contains(name); });
      draft_.set_stem(node.name.empty() ? node.op_type : node.name);
      if (!waits && !done.contains(id)) mend(node);
      if (node.inputs != inputs) done.insert(id);
      if (waits || node.inputs != inputs) waiting.insert(node.outputs.begin(), node.outputs.end());
      draft_.keep(std::move(node));
    }
    draft_.move_into(graph);
  }

 private:
  void mend(onnx::Node& node) {
    if (is(node, "Reshape")) mend_reshape(node);
    if (!old_batch_) return;
    if (is(node, "Resize")) mend_resize(node);
    if (is(node, "Concat")) mend_concat(node);
    if (is_any(node, {"RNN", "GRU", "LSTM"})) mend_states(node);
  }

  const Dims* old_shape(const std::string& name) const {
    const lower::Fact* fact = before_.find(name);
    return fact != nullptr && fact->type.is_tensor() ? &fact->type.shape : nullptr;
  }

  /// The axes that had a fixed size, and no longer have that one.
  Shape changed_axes(const std::string& name) const {
    const Dims* old = old_shape(name);
    const ir::Type* now = draft_.type(name);
    Shape axes;
    if (old == nullptr || now == nullptr || old->size() != now->shape.size()) return axes;
    for (int axis = 0; axis < now->rank(); ++axis) {
      const Dim& size = (*old)[axis];
      if (size.is_constant() && size != 0 && size != now->shape[axis]) axes.push_back(axis);
    }
    return axes;
  }

  /// The axis of `to` that takes the growth of an axis of `from`, in a Reshape.
  std::optional<int64_t> heir_of(int64_t axis, const Dims& from, const Dims& to) const {
    const Shape offsets = offsets_of(to);
    const int64_t low = offsets_of(from)[axis];
    const int64_t high = low * from[axis].value();
    Shape alike;
    for (int64_t at = 0; at < std::ssize(to); ++at) {
      const bool lies_within = low <= offsets[at] && offsets[at + 1] <= high;
      if (lies_within && to[at] == old_batch_.value_or(from[axis].value())) alike.push_back(at);
    }
    if (!alike.empty()) return std::ranges::count(alike, axis) > 0 ? axis : alike[0];
    const int64_t holder = std::ranges::upper_bound(offsets, low) - offsets.begin() - 1;
    if (holder < 0 || holder >= std::ssize(to)) return std::nullopt;
    // Where another size is split, nothing says which part grows.
    if (!old_batch_) return high <= offsets[holder + 1] ? std::optional(holder) : std::nullopt;
    // A batch between rows and features joins the rows.
    const bool is_between = low > 1 && low == offsets[holder] && holder + 1 == std::ssize(to);
    return is_between ? holder - 1 : holder;
  }

  void mend_reshape(onnx::Node& node) {
    const std::string& x = node.inputs[0];
    const std::optional<Shape> baked = draft_.known_ints(input_of(node, 1));
    const Dims* to = old_shape(node.outputs[0]);
    const Shape changed = changed_axes(x);
    if (!baked || to == nullptr || changed.empty() || std::ranges::count(*to, Dim(0)) > 0) return;
    std::vector<Size> sizes;
    for (size_t axis = 0; axis < to->size(); ++axis) {
      sizes.push_back({(*to)[axis].is_constant() ? (*to)[axis].value() : (*baked)[axis]});
    }
    for (const int64_t axis : changed) {
      const std::optional<int64_t> heir = heir_of(axis, *old_shape(x), *to);
      if (!heir) return;
      if (!(*to)[*heir].is_constant()) continue;
      sizes[*heir].axes.push_back(axis);
      sizes[*heir].over *= (*old_shape(x))[axis].value();
    }
    if (already_has(node.outputs[0], sizes, draft_.type(x)->shape)) return;
    abbreviate(sizes, draft_.type(x)->shape);
    node.inputs[1] = spell(x, sizes);
    node.attributes.erase("allowzero");
  }

  bool already_has(const std::string& y, const std::vector<Size>& sizes, const Dims& from) const {
    const ir::Type* now = draft_.type(y);
    return now != nullptr &&
           std::ranges::equal(sizes, now->shape, [&](const Size& a, const Dim& b) {
             return a.times <= 0 || a.of(from) == b;
           });
  }

  /// Uses Reshape's 0 and -1 wherever they will do.
  static void abbreviate(std::vector<Size>& sizes, const Dims& from) {
    bool has_open = std::ranges::count(sizes, -1, &Size::times) > 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const Dim size = sizes[axis].of(from);
      if (size.is_constant()) {
        sizes[axis] = {size.value()};
      } else if (axis < from.size() && size == from[axis]) {
        sizes[axis] = {0};
      } else if (!std::exchange(has_open, true)) {
        sizes[axis] = {-1};
      }
    }
  }

  std::string spell(const std::string& x, const std::vector<Size>& sizes) {
    Strings parts;
    Shape numbers;
    for (const Size& size : sizes) {
      if (size.axes.empty()) {
        numbers.push_back(size.times);
        continue;
      }
      if (!numbers.empty()) parts.push_back(draft_.ints(std::exchange(numbers, {})));
      std::string part = draft_.sizes(x, size.axes);
      if (size.axes.size() > 1) part = draft_.reduce("ReduceProd", part, {0}, true);
      if (size.times != size.over) {
        part = draft_.add("Mul", {part, draft_.ints({size.times})});
        part = draft_.add("Div", {part, draft_.ints({size.over})});
      }
      parts.push_back(part);
    }
    if (!numbers.empty()) parts.push_back(draft_.ints(numbers));
    return draft_.concat(parts);
  }

  void mend_resize(onnx::Node& node) {
    const std::optional<Shape> baked = draft_.known_ints(input_of(node, 3));
    const Shape changed = changed_axes(node.inputs[0]);
    if (!baked || baked->empty() || changed.empty() || node.attributes.contains("axes")) return;
    std::vector<Size> sizes;
    for (const int64_t size : *baked) sizes.push_back({size});
    for (const int64_t axis : changed) {
      sizes[axis] = {(*baked)[axis], (*old_shape(node.inputs[0]))[axis].value(), {axis}};
    }
    node.inputs[3] = spell(node.inputs[0], sizes);
  }

  /// Repeats `operand` for each item of the batch that `x` has along `axis`, if it has only one.
  void repeat(std::string& operand, const std::string& x, int64_t axis) {
    const ir::Type* type = draft_.type(operand);
    if (type == nullptr || axis >= type->rank() || type->shape[axis] != 1 || draft_.opset() < 8)
      return;
    std::vector<Size> sizes(type->rank(), Size{1});
    sizes[axis].axes = {axis};
    operand = draft_.add("Expand", {operand, spell(x, sizes)});
  }

  /// As where a class token joins the patches.
  void mend_concat(onnx::Node& node) {
    const auto grown = std::ranges::find_if(
        node.inputs, [&](const std::string& name) { return !changed_axes(name).empty(); });
    if (grown == node.inputs.end()) return;
    const std::string& x = *grown;
    const int64_t axis = changed_axes(x)[0];
    const auto joined = attribute<int64_t>(node, "axis", 1);
    if (axis == joined || axis == joined + draft_.type(x)->rank()) return;
    for (std::string& part : node.inputs) {
      if (changed_axes(part).empty()) repeat(part, x, axis);
    }
  }

  void mend_states(onnx::Node& node) {
    constexpr size_t kLengths = 4;
    constexpr size_t kPeepholes = 7;
    const Shape changed = changed_axes(node.inputs[0]);
    if (changed.empty()) return;
    for (size_t i = kLengths + 1; i < std::min(node.inputs.size(), kPeepholes); ++i) {
      repeat(node.inputs[i], node.inputs[0], changed[0]);
    }
  }

  Draft draft_;
  const lower::Facts& before_;
  std::optional<int64_t> old_batch_;
};

}  // namespace

int unbake_sizes(onnx::Model& model, const lower::Analysis& before,
                 std::optional<int64_t> old_batch) {
  onnx::prune(model.graph);
  Ledger ledger{default_opset(model), onnx::Names(model.graph)};
  onnx::NameSet done;
  for (size_t count = SIZE_MAX; std::exchange(count, done.size()) != done.size();) {
    ledger.known = lower::analyse(std::make_shared<const onnx::Model>(model)).facts.tensors;
    Pass(ledger, before.facts, old_batch).run(model.graph, done);
  }
  onnx::prune(model.graph);
  return static_cast<int>(done.size());
}

}  // namespace conrod::tools::rewrite
