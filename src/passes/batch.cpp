#include "passes/batch.h"

#include <algorithm>
#include <map>
#include <set>

#include "passes/match.h"
#include "passes/stacked.h"
#include "reference/fold.h"

namespace conrod::passes {
namespace {

/// Fewer copies are not worth it. Twice as many are needed if all their work could be fused anyway.
constexpr size_t kFewestCopies = 4;
/// Bounds the recursion.
constexpr int kMostDepth = 256;

/// The values that stand in the same place in each copy.
using Copies = Values;

Copies inputs_of(Copies copies, int input) {
  for (Value& copy : copies) copy = input_of(copy, input);
  return copies;
}

bool are_one(const Copies& copies) {
  return std::ranges::count(copies, copies[0]) == std::ssize(copies);
}

/// For slices of one tensor that lie at fixed places along one axis: that axis.
std::optional<int> sliced_axis(const Copies& copies) {
  const auto is_slice = [](Value copy) { return copy.from<op::Slice>() != nullptr; };
  if (!std::ranges::all_of(copies, is_slice) || !are_one(inputs_of(copies, 0))) return std::nullopt;
  const op::Slice& first = *copies[0].from<op::Slice>();
  std::set<int> axes;
  for (const Value& copy : copies) {
    const op::Slice& slice = *copy.from<op::Slice>();
    if (slice.step != first.step) return std::nullopt;
    for (int axis = 0; axis < copy.rank(); ++axis) {
      if (slice.start[axis] != first.start[axis]) axes.insert(axis);
    }
  }
  if (axes.size() != 1) return std::nullopt;
  const int axis = *axes.begin();
  const auto is_fixed = [&](Value copy) {
    return copy.from<op::Slice>()->start[axis].is_constant() && copy.dim(axis).is_constant();
  };
  return std::ranges::all_of(copies, is_fixed) ? std::optional(axis) : std::nullopt;
}

/// Evenly spaced slices later become a view again.
Value stack_slices(ir::Builder& b, const Copies& copies, int axis) {
  op::Slice all = *copies[0].from<op::Slice>();
  std::vector<int64_t> places;
  for (const Value& copy : copies) {
    const int64_t start = copy.from<op::Slice>()->start[axis].value();
    for (int64_t i = 0; i < all.size[axis].value(); ++i)
      places.push_back(start + i * all.step[axis]);
  }
  Dims apart = all.size;
  apart.insert(apart.begin() + axis, std::ssize(copies));
  const Value source = input_of(copies[0]);
  all.start[axis] = 0;
  all.size[axis] = source.dim(axis);
  all.step[axis] = 1;
  const Value indices = b.constant(Tensor::of<int64_t>({std::ssize(places)}, places));
  return move_axis(b, b.reshape(b(op::Gather{axis}, {b(all, {source}), indices}), apart), axis, 0);
}

/// Finds the copies that can be stacked without copying any computed value, and stacks them.
class Batcher {
 public:
  explicit Batcher(ir::Graph& graph) : graph_(graph), b_(graph, reference::fold) {}

  void run() {
    for (Node& node : graph_.nodes) {
      if (node.op.is<op::Concat>() && is_worth_it(node.inputs)) joins_.insert(&node);
    }
    while (drop_joins_of_shared_work()) {
    }
    if (joins_.empty()) return;
    std::vector<std::pair<Value, Value>> replacements;
    for (auto node = graph_.nodes.begin(); node != graph_.nodes.end(); ++node) {
      if (!joins_.contains(&*node)) continue;
      b_.set_position(node);
      const Value stack = stacked(node->inputs).value;
      b_.set_origins(node->origins);
      const Value parts = move_axis(b_, stack, 0, node->op.as<op::Concat>()->axis);
      replacements.emplace_back(node->output(), b_.reshape(parts, node->types[0].shape));
    }
    for (const auto& [join, batched] : replacements) graph_.replace_uses(join, batched);
    graph_.remove_dead_nodes();
  }

 private:
  enum class Kind : uint8_t { Unlike, Shared, Constants, Slices, Computed };

  Kind kind_of(const Copies& copies, int depth = 0) {
    if (const auto known = kinds_.find(copies); known != kinds_.end()) return known->second;
    Kind kind = depth < kMostDepth ? find_kind(copies, depth) : Kind::Unlike;
    // What is known already ends this recursion early, but not those that follow the result.
    int& height = heights_[copies[0].node];
    for (const Value& input : copies[0].node->inputs) {
      if (kind == Kind::Computed) height = std::max(height, heights_[input.node] + 1);
    }
    if (height > kMostDepth) kind = Kind::Unlike;
    return kinds_[copies] = kind;
  }

  Kind find_kind(const Copies& copies, int depth) {
    if (are_one(copies)) return Kind::Shared;
    const Value first = copies[0];
    const Node& node = *first.node;
    const auto is_alike = [&](Value copy) {
      return copy.type() == first.type() && copy.index == first.index &&
             copy.node->op.kind() == node.op.kind() &&
             copy.node->inputs.size() == node.inputs.size();
    };
    if (!first.type().is_tensor() || !std::ranges::all_of(copies, is_alike)) return Kind::Unlike;
    if (first.constant() != nullptr) return Kind::Constants;
    if (sliced_axis(copies)) return Kind::Slices;

    const std::string identity = node.op.identity();
    const auto is_same = [&](Value copy) { return copy.node->op.identity() == identity; };
    if (!std::ranges::all_of(copies, is_same)) return Kind::Unlike;
    std::vector<bool> stacked;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Kind kind = kind_of(inputs_of(copies, i), depth + 1);
      if (kind == Kind::Unlike) return kind;
      stacked.push_back(kind != Kind::Shared);
    }
    return std::ranges::count(stacked, true) > 0 && is_stackable(node, stacked) ? Kind::Computed
                                                                                : Kind::Unlike;
  }

  /// Adds the computed copies from which `copies` follow, and those too.
  void collect(const Copies& copies, std::set<Copies>& found) {
    if (kind_of(copies) != Kind::Computed || !found.insert(copies).second) return;
    for (int i = 0; i < std::ssize(copies[0].node->inputs); ++i)
      collect(inputs_of(copies, i), found);
  }

  bool is_worth_it(const Copies& parts) {
    if (parts.size() < kFewestCopies) return false;
    std::set<Copies> work;
    collect(parts, work);
    return std::ranges::any_of(work, [&](const Copies& copies) {
      const ir::Op& op = copies[0].node->op;
      return !op.is_view() && (!op.is<op::Map, op::Concat>() || parts.size() >= 2 * kFewestCopies);
    });
  }

  /// Work whose results are also wanted one by one would be done twice.
  bool drop_joins_of_shared_work() {
    std::map<const Node*, std::set<Copies>> work;
    std::set<const Node*> replaced = joins_;
    for (const Node* join : joins_) {
      collect(join->inputs, work[join]);
      for (const Copies& copies : work[join]) {
        for (const Value& copy : copies) replaced.insert(copy.node);
      }
    }
    const auto is_wanted = [&](Value copy) {
      const auto stays = [&](const Node* user) { return !replaced.contains(user); };
      return graph_.is_output(copy) || std::ranges::any_of(copy.node->users, stays);
    };
    const auto is_shared = [&](const Copies& copies) {
      return std::ranges::any_of(copies, is_wanted);
    };
    return std::erase_if(joins_, [&](const Node* join) {
             return std::ranges::any_of(work[join], is_shared);
           }) > 0;
  }

  Operand stacked(const Copies& copies) {
    const Kind kind = kind_of(copies);
    if (kind == Kind::Shared) return {copies[0], false};
    if (!stacks_.contains(copies)) {
      const Value stack = make_stack(copies, kind);
      stacks_[copies] = stack;
    }
    return {stacks_[copies], true};
  }

  Value make_stack(const Copies& copies, Kind kind) {
    const Node& node = *copies[0].node;
    std::vector<Operand> inputs;
    for (int i = 0; kind == Kind::Computed && i < std::ssize(node.inputs); ++i) {
      inputs.push_back(stacked(inputs_of(copies, i)));
    }
    ir::Origins origins;
    for (const Value& copy : copies) ir::merge_origins(origins, copy.node->origins);
    b_.set_origins(std::move(origins));
    if (kind == Kind::Slices) return stack_slices(b_, copies, sliced_axis(copies).value());
    if (kind == Kind::Computed)
      return stack_op(b_, node, inputs, std::ssize(copies))[copies[0].index];
    Values parts;
    for (const Value& copy : copies) parts.push_back(b_.reshape(copy, with_first(1, copy.shape())));
    return b_.concat(parts, 0);
  }

  ir::Graph& graph_;
  ir::Builder b_;
  std::set<const Node*> joins_;
  std::map<Copies, Kind> kinds_;
  /// For the first of computed copies, the longest chain of such that ends in it.
  std::map<const Node*, int> heights_;
  std::map<Copies, Value> stacks_;
};

}  // namespace

void batch_repeats(ir::Graph& graph) { Batcher(graph).run(); }

}  // namespace conrod::passes
