#include "passes/twins.h"

#include <algorithm>
#include <cmath>

#include "passes/match.h"

namespace conrod::passes {
namespace {

/// Beyond this, the work on junk could cost more than the wait.
constexpr int64_t kMostRoom = 1 << 21;

void expect(bool holds) { CONROD_CHECK(holds, "its sizes must be on the host"); }

/// Whether `indices` are positions that a TopK found along an axis of `size`.
bool ranks_within(Value indices, const Dim& size) {
  while (indices.node->op.is_view() || (is_map(indices, Fn::Cast) && is_integer(indices.dtype()) &&
                                        bits_of(indices.dtype()) >= 32)) {
    indices = input_of(indices);
  }
  const auto* top = indices.from<op::TopK>();
  return top != nullptr && indices.index == 1 && input_of(indices).dim(top->axis) == size;
}

Dims room_for(const HeldSizes& sizes, const Dims& shape) {
  if (!sizes.holds(shape)) return shape;
  const Dims room = sizes.room(shape);
  double count = 1;
  for (const Dim& dim : room) count *= static_cast<double>(dim.bounds().high);
  expect(count >= 1 && count <= kMostRoom);
  return room;
}

}  // namespace

/// One rule for each operation that can do without the host.
class Twins::Rules {
 public:
  Rules(Twins& twins, Node& node)
      : b_(twins.b_), sizes_(twins.sizes_), twins_(twins), node_(node) {}

  Values operator()(const op::Sizes& op) {
    Values parts;
    for (const Dim& dim : op.values) parts.push_back(b_.reshape(sizes_.value_of(dim), {1}));
    return {b_.cast(b_.reshape(b_.concat(parts, 0), ir::to_dims(op.shape)), op.dtype)};
  }

  Values operator()(const op::Iota&) { return alike(); }
  Values operator()(const op::Transpose&) { return alike(); }
  Values operator()(const op::Map&) { return broadcasting(); }
  Values operator()(const op::Broadcast&) { return broadcasting(); }
  Values operator()(const op::ArgReduce& op) { return along_fixed({op.axis}); }
  Values operator()(const op::Accumulate& op) { return along_fixed({op.axis}); }
  Values operator()(const op::Softmax& op) { return along_fixed({op.axis}); }

  Values operator()(const op::Reshape& op) {
    expect(runs_of(op.shape) == runs_of(node_.inputs[0].shape()));
    return alike();
  }

  Values operator()(op::Slice op) {
    const Value x = twins_.twin_of(node_.inputs[0]);
    expect(!sizes_.holds(op.start));
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!sizes_.holds(op.size[axis])) continue;
      expect(op.step[axis] > 0 && ir::is_static({op.start[axis], x.dim(axis)}));
      sizes_.bound(op.size[axis], ir::divide_up(x.dim(axis) - op.start[axis], op.step[axis]));
    }
    op.size = room_for(sizes_, op.size);
    for (int axis = 0; axis < x.rank(); ++axis) {
      // A check may fail without stopping the run, so the slice must lie inside whatever happens.
      const Dim last = op.start[axis] + (op.size[axis] - 1) * op.step[axis];
      expect(!sizes_.holds(node_.inputs[0].dim(axis)) ||
             ir::proves_at_most(max(last, op.start[axis]) + 1, x.dim(axis)));
    }
    return {b_(op, {x})};
  }

  Values operator()(const op::Concat& op) {
    const auto varies = [&](const Value& part) { return sizes_.holds(part.dim(op.axis)); };
    if (std::ranges::none_of(node_.inputs, varies)) return alike();
    const Value whole = b_.concat(input_twins(), op.axis);
    const Dim& length = node_.types[0].shape[op.axis];
    sizes_.bound(length, whole.dim(op.axis));
    const Value places = b_(op::Iota{sizes_.room(length)});
    Value sources = places;
    Dim end = 0;
    for (const Value& part : std::span(node_.inputs).first(node_.inputs.size() - 1)) {
      const Dim& size = part.dim(op.axis);
      end = end + size;
      const Value is_past = b_.map(Fn::LessEqual, {sizes_.value_of(end), places});
      const Value junk = sizes_.value_of(sizes_.room(size) - size);
      sources = b_.map(Fn::Add, {sources, b_.map(Fn::Where, {is_past, junk, b_.size(0)})});
    }
    sources = b_.map(Fn::Min, {b_.map(Fn::Max, sources, 0), b_.size(whole.dim(op.axis) - 1)});
    return {b_(op::Gather{op.axis}, {whole, sources})};
  }

  Values operator()(op::Pad op) {
    expect(op.mode == op::Pad::Mode::Constant && !sizes_.holds(op.before));
    const Value original = node_.inputs[0];
    const Value fill = node_.inputs[1];
    Dims shape = node_.types[0].shape;
    for (int axis = 0; axis < original.rank(); ++axis) {
      if (!sizes_.holds(op.after[axis]))
        sizes_.bound(shape[axis],
                     op.before[axis] + sizes_.room(original.dim(axis)) + op.after[axis]);
    }
    shape = room_for(sizes_, shape);
    Value x = twins_.twin_of(original);
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Dim inside = shape[axis] - op.before[axis];
      if (sizes_.holds(original.dim(axis))) x = b_.slice(x, axis, 0, min(x.dim(axis), inside));
      op.after[axis] = inside - x.dim(axis);
      expect(ir::proves_at_most(0, op.after[axis]));
    }
    for (int axis = 0; axis < x.rank(); ++axis)
      x = sizes_.masked(x, axis, original.dim(axis), fill);
    return {is_all(op.before, 0) && is_all(op.after, 0) ? x : b_(op, {x, fill})};
  }

  Values operator()(const op::Gather& op) {
    const Dim& size = node_.inputs[0].dim(op.axis);
    const Value original = node_.inputs[1];
    // The kernel could check other indices only against the twin's size.
    expect(sizes_.holds(size) ? ranks_within(original, size) : ir::proves_at_most(1, size));
    Value indices = twins_.twin_of(original);
    for (int axis = 0; axis < indices.rank(); ++axis)
      indices = sizes_.masked(indices, axis, original.dim(axis), b_.scalar(0, indices.dtype()));
    return {b_(op, {twins_.twin_of(node_.inputs[0]), indices})};
  }

  Values operator()(const op::Reduce& op) {
    using Kind = op::Reduce::Kind;
    const Value original = node_.inputs[0];
    if (op.kind == Kind::Mean || original.dtype() == DType::Bool) return along_fixed(op.axes);
    const double neutral = op.kind == Kind::Min       ? INFINITY
                           : op.kind == Kind::Max     ? -INFINITY
                           : op.kind == Kind::Product ? 1
                                                      : 0;
    Value x = twins_.twin_of(original);
    for (const int axis : op.axes)
      x = sizes_.masked(x, axis, original.dim(axis), b_.scalar(neutral, x.dtype()));
    return {b_(op, {x})};
  }

  Values operator()(op::TopK op) {
    const Value original = node_.inputs[0];
    expect(original.dtype() != DType::Bool);
    // Junk comes later, so it also loses against a real element of the same value.
    const double last = op.largest ? -INFINITY : is_float(original.dtype()) ? NAN : INFINITY;
    const Value x = sizes_.masked(twins_.twin_of(original), op.axis, original.dim(op.axis),
                                  b_.scalar(last, original.dtype()));
    sizes_.bound(op.k, x.dim(op.axis));
    op.k = sizes_.room(op.k);
    expect(ir::proves_at_most(op.k, x.dim(op.axis)));
    return b_.add(op, {x});
  }

  template <class Other>
  Values operator()(const Other&) {
    fail("{} needs its sizes on the host", node_.op.kind());
  }

 private:
  /// The held sizes of `shape`, and the products of the others between them.
  Dims runs_of(const Dims& shape) const {
    Dims runs = {1};
    for (const Dim& dim : shape) {
      if (sizes_.holds(dim)) {
        runs.insert(runs.end(), {dim, 1});
      } else {
        runs.back() = runs.back() * dim;
      }
    }
    return runs;
  }

  Values input_twins() {
    Values twins;
    for (const Value& input : node_.inputs) twins.push_back(twins_.twin_of(input));
    return twins;
  }

  Values alike() {
    for (const ir::Type& type : node_.types) room_for(sizes_, type.shape);
    return b_.add(node_.op.with_dims([&](const Dim& dim) { return sizes_.room(dim); }),
                  input_twins());
  }

  Values broadcasting() {
    const Dims& shape = node_.types[0].shape;
    for (const Value& input : node_.inputs) {
      for (int axis = -input.rank(); axis < 0; ++axis) {
        const Dims sizes = {input.dim(axis), shape.end()[axis]};
        expect(!sizes_.holds(sizes) || sizes[0] == 1 || sizes[0] == sizes[1]);
      }
    }
    return alike();
  }

  Values along_fixed(const ir::Axes& axes) {
    for (const int axis : axes) expect(!sizes_.holds(node_.inputs[0].dim(axis)));
    return alike();
  }

  ir::Builder& b_;
  HeldSizes& sizes_;
  Twins& twins_;
  Node& node_;
};

Values Twins::add(Node& node) {
  Values twins = node.op.visit(Rules(*this, node));
  for (int i = 0; i < std::ssize(twins); ++i) {
    const Value value = node.output(i);
    for (int axis = 0; axis < value.rank(); ++axis)
      sizes_.bound(value.dim(axis), twins[i].dim(axis));
    twins_[value] = twins[i];
    twins[i] = twin_of(value);
  }
  return twins;
}

Value Twins::twin_of(Value value) {
  if (!sizes_.holds(value.shape())) return twins_.contains(value) ? twins_[value] : value;
  expect(twins_.contains(value));
  Value twin = twins_[value];
  const Dims room = room_for(sizes_, value.shape());
  for (int axis = 0; axis < twin.rank(); ++axis) twin = b_.slice(twin, axis, 0, room[axis]);
  return twin;
}

}  // namespace conrod::passes
