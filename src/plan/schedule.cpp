#include "plan/schedule.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/bytes.h"
#include "ir/flat_map.h"
#include "plan/fuse.h"
#include "plan/recompute.h"
#include "plan/strides.h"
#include "plan/wishes.h"

namespace conrod::plan {
namespace {

namespace op = ir::op;
using Kind = Formula::Step::Kind;

/// Where a value lies.
struct Placement {
  Location location;
  ir::Dims shape;
  ir::Dims strides;

  bool operator==(const Placement& other) const {
    return location.buffer == other.location.buffer && location.offset == other.location.offset &&
           strides == other.strides;
  }
};

Placement sliced(Placement whole, const op::Slice& slice) {
  for (size_t axis = 0; axis < slice.size.size(); ++axis) {
    ir::Dim& stride = whole.strides[axis];
    whole.location.offset = whole.location.offset + slice.start[axis] * stride;
    // A step may be as large as it likes where it is never taken.
    stride = ir::proves_at_most(slice.size[axis], 1)
                 ? 0
                 : stride * std::clamp<int64_t>(slice.step[axis], -ir::kMaxSize, ir::kMaxSize);
  }
  whole.shape = slice.size;
  return whole;
}

ir::Binding typical_binding(const Part& part, const ir::Binding& hints) {
  constexpr int64_t kUnknownSize = 32;
  ir::Symbols symbols;
  const auto collect = [&](const ir::Dim& dim) { dim.collect_symbols(symbols); };
  for (const ir::Value& input : part.inputs) std::ranges::for_each(input.shape(), collect);
  for (const ir::Node* node : part.nodes) node->op.for_each_dim(collect);
  ir::Binding typical;
  for (const std::string& name : symbols)
    typical[name] = hints.contains(name) ? hints.at(name) : kUnknownSize;
  return typical;
}

class Scheduler {
 public:
  Scheduler(const Part& part, const Backend& backend, const Pins& pins, const ir::Binding& hints)
      : part_(part), backend_(backend), pins_(pins), storage_(backend.storage()) {
    schedule_.typical = typical_binding(part, hints);
  }

  Schedule run() && {
    std::vector<Cluster> clusters = fuse(part_);
    if (!backend_.device().is_cpu()) recompute_small_maps(clusters, part_);
    wishes_ = gather_wishes(part_, clusters, backend_, pins_, schedule_.typical);
    for (const ir::Node* node : part_.nodes) members_.insert(node);
    for (const Cluster& cluster : clusters) {
      if (storage_ != DType::Float32 && cluster.is_contraction() &&
          !may_leave_half_range(cluster) && !wishes_[cluster.last().output()].pinned)
        tame_.insert(&cluster.last());
    }
    for (int port = 0; const ir::Value& input : part_.inputs) {
      placed_[input] =
          add_buffer(Buffer::Kind::Input, input.type(), row_major(input.rank()), port++);
    }
    for (int port = 0; ir::Value output : part_.outputs) {
      schedule_.outputs.push_back(output.type());
      ports_.push_back(
          add_buffer(Buffer::Kind::Output, output.type(), row_major(output.rank()), port));
      while (output.from<op::Reshape>() != nullptr && members_.contains(output.node)) {
        output = output.node->inputs[0];
      }
      destinations_.emplace(output, port++);
    }
    for (const Cluster& cluster : clusters) schedule(cluster);
    for (size_t port = 0; port < ports_.size(); ++port) {
      const ir::Value output = part_.outputs[port];
      const Placement& from = placed_.at(output);
      if (from.location.buffer != ports_[port].location.buffer) copy(output, from, ports_[port]);
    }
    if (storage_ != storage_type(backend_.precision())) narrow_where_all_agree();
    return std::move(schedule_);
  }

 private:
  /// Narrows each buffer that all the steps which touch it can take narrow.
  void narrow_where_all_agree() {
    const auto for_operands = [](Step& step,
                                 FunctionRef<void(size_t number, int buffer, Operand&)> visit) {
      const size_t inputs = step.inputs.size();
      for (size_t i = 0; i < inputs; ++i) visit(i, step.inputs[i].buffer, step.group.inputs[i]);
      for (size_t i = 0; i < step.outputs.size(); ++i) {
        visit(inputs + i, step.outputs[i].buffer, step.group.outputs[i]);
      }
    };
    std::set<int> wide;
    for (ir::Node* node : part_.nodes) {
      for (const ir::Value& value : node->outputs()) {
        if (placed_.contains(value) && (wishes_[value].exact || wishes_[value].pinned)) {
          wide.insert(placed_.at(value).location.buffer);
        }
      }
    }
    for (Step& step : schedule_.steps) {
      const std::vector<bool> may = backend_.narrowable_operands(step.group, schedule_.typical);
      for_operands(step, [&](size_t number, int buffer, const Operand& operand) {
        if (step.wide || may.empty() || !may[number] || operand.dtype != DType::Float32 ||
            schedule_.buffers[buffer].kind != Buffer::Kind::Arena) {
          wide.insert(buffer);
        }
      });
    }
    for (Step& step : schedule_.steps) {
      for_operands(step, [&](size_t /*number*/, int buffer, Operand& operand) {
        if (wide.contains(buffer)) return;
        operand.dtype = schedule_.buffers[buffer].dtype = storage_type(backend_.precision());
        operand.alignment /= 2;
      });
    }
  }

  void schedule(const Cluster& cluster) {
    ir::Node& last = cluster.last();
    if (const auto* constant = last.op.as<op::Constant>()) {
      const ir::Type& type = last.types[0];
      placed_[last.output()] = add_buffer(Buffer::Kind::Constant, type, row_major(type.rank()));
      schedule_.buffers.back().value = constant->value;
    } else if (last.op.is_view()) {
      placed_[last.output()] = view(last);
    } else if (last.op.is<op::Concat>()) {
      concatenate(last);
    } else {
      compute(cluster);
    }
  }

  Placement view(ir::Node& node) {
    Placement from = placed_.at(node.inputs[0]);
    const ir::Dims& shape = node.types[0].shape;
    if (const auto* slice = node.op.as<op::Slice>()) return sliced(from, *slice);
    if (node.op.is<op::Broadcast>()) {
      return {from.location, shape, broadcast_strides(from.shape, from.strides, shape)};
    }
    if (const auto* transpose = node.op.as<op::Transpose>()) {
      ir::Dims strides;
      for (const int axis : transpose->order) strides.push_back(from.strides[axis]);
      return {from.location, shape, strides};
    }
    if (auto strides = reshaped_strides(from.shape, from.strides, shape)) {
      return {from.location, shape, *strides};
    }
    // Copy into memory that has both shapes: as the users wish if it can, or else row-major.
    const Wish& wish = wishes_[node.output()];
    const ir::Type stored{
        wish.internal && !wish.pinned ? narrowed(node.types[0].dtype) : dtype_of(from), shape};
    ir::Axes order = wish.order.value_or(row_major(stored.rank()));
    if (!reshaped_strides(shape, strides_in_order(shape, order), from.shape)) {
      order = row_major(stored.rank());
    }
    Placement to = add_buffer(Buffer::Kind::Arena, stored, order);
    copy(node.inputs[0], from,
         {to.location, from.shape, reshaped_strides(shape, to.strides, from.shape).value()});
    return to;
  }

  void concatenate(ir::Node& node) {
    if (!placed_.contains(node.output())) {
      const auto size = [&](const ir::Value& input) { return typical_count(input); };
      const Placement& largest = placed_.at(std::ranges::max(node.inputs, {}, size));
      const bool narrow = std::ranges::all_of(node.inputs,
                                              [&](const ir::Value& input) {
                                                const Buffer& buffer = buffer_of(placed_.at(input));
                                                return buffer.kind == Buffer::Kind::Constant
                                                           ? !is_huge(input)
                                                           : buffer.dtype == storage_;
                                              }) &&
                          dtype_of(largest) == storage_;
      placed_[node.output()] = place(node.output(), Demand::Layout::Any, order(largest), narrow);
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Placement& from = placed_.at(node.inputs[i]);
      const Placement to = share_of(node, i);
      if (from != to) copy(node.inputs[i], from, to);
    }
  }

  /// The place of input `index` inside a concatenation's result.
  Placement share_of(ir::Node& concat, size_t index) {
    const Placement& whole = placed_.at(concat.output());
    const int axis = concat.op.as<op::Concat>()->axis;
    ir::Dims& starts = starts_.try_emplace(&concat, 1, 0).first->second;
    while (starts.size() <= index)
      starts.push_back(starts.back() + concat.inputs[starts.size() - 1].dim(axis));
    op::Slice slice{ir::Dims(whole.shape.size(), 0), whole.shape, Shape(whole.shape.size(), 1)};
    slice.start[axis] = starts[index];
    slice.size[axis] = concat.inputs[index].dim(axis);
    return sliced(whole, slice);
  }

  void compute(const Cluster& cluster) {
    const ir::Node* anchor = cluster.anchor();
    Step step{.wide = pins_.divert(cluster)};
    if (!step.wide) step.factors = storage_;
    const Backend& runner = step.wide ? *pins_.wide : backend_;
    std::vector<Placement> read;
    if (anchor != nullptr) {
      step.group.anchor = anchor->op;
      step.group.anchor_inputs = static_cast<int>(anchor->inputs.size());
      for (int i = 0; i < step.group.anchor_inputs; ++i) {
        read.push_back(conform(anchor->inputs[i], runner.input_demand(*anchor, i), step.wide));
      }
    }
    step.group.formula = formula(cluster, read);
    step.group.inputs.reserve(read.size());
    step.inputs.reserve(read.size());
    for (const Placement& from : read) add_input(step, from);
    for (const ir::Node* node : cluster.nodes) ir::merge_origins(step.group.origins, node->origins);

    const auto layout = anchor != nullptr ? runner.output_demand(*anchor) : Demand::Layout::Any;
    const bool narrow = stays_narrow(cluster);
    for (const ir::Value& output : cluster.last().outputs()) {
      placed_[output] = place(output, layout, natural_order(output, read), narrow);
      add_output(step, placed_[output]);
    }
    schedule_.steps.push_back(std::move(step));
  }

  /// Appends to `read` what the formula loads.
  Formula formula(const Cluster& cluster, std::vector<Placement>& read) const {
    const ir::Dims& shape = cluster.last().types[0].shape;
    Formula formula;
    std::map<ir::Value, int> numbers;
    const auto add = [&](ir::Value value, Formula::Step step) {
      step.dtype = value.dtype();
      numbers[value] = static_cast<int>(formula.steps.size());
      formula.steps.push_back(std::move(step));
    };
    const auto fetch = [&](ir::Value value) {
      if (const Tensor* constant = value.constant();
          constant != nullptr && constant->count() == 1) {
        return add(value, {.kind = Kind::Immediate, .value = constant->reshaped({})});
      }
      Placement from = placed_.at(value);
      if (const int64_t extra = value.rank() - std::ssize(shape); extra > 0) {
        for (ir::Dims* dims : {&from.shape, &from.strides})
          dims->erase(dims->begin(), dims->begin() + extra);  // axes of size 1
      }
      add(value, {.kind = Kind::Load, .input = static_cast<int>(read.size())});
      read.push_back({from.location, shape, broadcast_strides(from.shape, from.strides, shape)});
    };
    for (ir::Node* node : cluster.nodes) {
      if (node == cluster.anchor()) {
        add(node->output(), {.kind = Kind::Anchor});
        continue;
      }
      if (node->op.is<op::Reshape>()) {
        numbers[node->output()] = numbers.at(node->inputs[0]);
        continue;
      }
      Formula::Step step{.kind = Kind::Apply, .fn = node->op.as<op::Map>()->fn};
      for (const ir::Value& input : node->inputs) {
        if (!numbers.contains(input)) fetch(input);
        step.arguments.push_back(numbers.at(input));
      }
      add(node->output(), std::move(step));
    }
    return formula;
  }

  /// Contractions give narrow results, and other work keeps narrow what it gets narrow.
  bool stays_narrow(const Cluster& cluster) const {
    if (storage_ == DType::Float32 || may_leave_half_range(cluster)) return false;
    const ir::Node* anchor = cluster.anchor();
    if (anchor != nullptr && anchor->op.is<op::Reduce, op::Accumulate>()) return false;
    ir::Values sources = cluster.loads();
    bool narrow = cluster.is_contraction();
    if (anchor != nullptr && !narrow)
      std::ranges::copy(anchor->inputs, std::back_inserter(sources));
    for (const ir::Value& source : sources) {
      const Buffer& buffer = buffer_of(placed_.at(source));
      if (source.dtype() != DType::Float32 || buffer.kind == Buffer::Kind::Constant) continue;
      if (buffer.dtype != storage_) return false;
      narrow = true;
    }
    return narrow;
  }

  /// The order of the input of the same rank that spans the most axes.
  ir::Axes natural_order(ir::Value output, const std::vector<Placement>& read) const {
    ir::Axes best = row_major(output.rank());
    int64_t most = 1;
    for (const Placement& from : read) {
      const int64_t spanned = output.rank() - std::ranges::count(from.strides, 0);
      if (std::ssize(from.shape) != output.rank() || spanned <= most) continue;
      most = spanned;
      best = order(from);
    }
    return best;
  }

  /// A home for a new value: an output of the part, its share of a concatenation, or the arena.
  Placement place(ir::Value value, Demand::Layout layout, const ir::Axes& natural, bool narrow) {
    const Wish& wish = wishes_[value];
    const ir::Dims& shape = value.shape();
    const auto fits = [&](const ir::Axes& order) {
      return meets({.shape = shape, .strides = strides_in_order(shape, order)}, layout);
    };
    const ir::Axes order = wish.order && fits(*wish.order) ? *wish.order
                           : fits(natural)                 ? natural
                                                           : order_for(layout, value.rank());
    const ir::Dims strides = strides_in_order(shape, order);
    if (const auto port = destinations_.find(value);
        port != destinations_.end() &&
        strides == strides_in_order(shape, row_major(value.rank()))) {
      return {ports_[port->second].location, shape, strides};
    }
    const bool narrows = !wish.exact && !wish.pinned && (wish.internal || narrow);
    const ir::Type stored{narrows ? narrowed(value.dtype()) : value.dtype(), shape};
    if (auto share = share_in_concat(value, stored.dtype, layout, order, narrow)) return *share;
    return add_buffer(Buffer::Kind::Arena, stored, order);
  }

  std::optional<Placement> share_in_concat(ir::Value value, DType stored, Demand::Layout layout,
                                           const ir::Axes& order, bool narrow) {
    for (ir::Node* user : value.node->users) {
      if (!user->op.is<op::Concat>() || !members_.contains(user)) continue;
      const auto at = std::ranges::find(user->inputs, value);
      if (at == user->inputs.end()) continue;
      if (!placed_.contains(user->output())) {
        if (open_concats_ == kMostOpenConcats) continue;
        // Parts that are still to come may need the range, unless a kernel narrows them anyway.
        const bool all_alike = std::ranges::all_of(user->inputs, [&](const ir::Value& input) {
          return input == value ||
                 (placed_.contains(input) ? dtype_of(placed_.at(input)) == storage_
                                          : tame_.contains(input.node));
        });
        ++open_concats_;
        placed_[user->output()] =
            place(user->output(), Demand::Layout::Any, order, narrow && all_alike);
        --open_concats_;
      }
      Placement share = share_of(*user, at - user->inputs.begin());
      const Operand operand = describe(share);
      if (share.shape == value.shape() && operand.dtype == stored && meets(operand, layout) &&
          (layout == Demand::Layout::Any || operand.alignment >= kPortAlignment)) {
        return share;
      }
    }
    return std::nullopt;
  }

  /// `value` as `demand` needs it, copied if it must be.
  Placement conform(ir::Value value, const Demand& demand, bool wide) {
    const DType stored = wide ? value.dtype() : narrowed(value.dtype());
    const auto suits = [&](const Placement& placement) {
      const Operand operand = describe(placement);
      return operand.constant ||
             (meets(operand, demand.layout) &&
              (!demand.internal || (operand.dtype == stored && !operand.external)));
    };
    const Placement& from = placed_.at(value);
    if (suits(from)) return from;
    std::vector<Placement>& copies = copies_[value];
    if (const auto made = std::ranges::find_if(copies, suits); made != copies.end()) return *made;
    copies.push_back(add_buffer(Buffer::Kind::Arena,
                                {demand.internal ? stored : dtype_of(from), from.shape},
                                order_for(demand.layout, value.rank())));
    copy(value, from, copies.back());
    return copies.back();
  }

  void copy(ir::Value value, const Placement& from, const Placement& to) {
    Step step;
    step.group.formula.steps = {{.kind = Kind::Load, .dtype = value.dtype()}};
    step.group.origins = value.node->origins;
    add_input(step, {from.location, to.shape, from.strides});
    add_output(step, to);
    schedule_.steps.push_back(std::move(step));
  }

  void add_input(Step& step, const Placement& from) const {
    step.group.inputs.push_back(describe(from));
    step.inputs.push_back(from.location);
  }

  void add_output(Step& step, const Placement& to) const {
    step.group.outputs.push_back(describe(to));
    step.outputs.push_back(to.location);
  }

  Operand describe(const Placement& placement) const {
    const Buffer& buffer = buffer_of(placement);
    const ir::Dim& offset = placement.location.offset;
    Operand operand{buffer.dtype, placement.shape, placement.strides};
    operand.external = buffer.kind == Buffer::Kind::Input || buffer.kind == Buffer::Kind::Output;
    const int64_t size = size_of(buffer.dtype);
    // A host's constants may lie anywhere in the model's file.
    const bool mapped = buffer.kind == Buffer::Kind::Constant && backend_.device().is_cpu();
    const int64_t base = mapped ? size : operand.external ? kPortAlignment : kAlignment;
    operand.alignment = std::gcd(base, std::gcd(base, offset.known_divisor()) * size);

    bool fixed = buffer.kind == Buffer::Kind::Constant && offset.is_constant() &&
                 ir::proves_at_most(0, offset) && offset.value() <= buffer.value.count();
    for (int axis = 0; axis < operand.rank(); ++axis) {
      const ir::Dim& stride = operand.strides[axis];
      fixed &= stride == 0 ||
               (stride.is_constant() && stride.value() > 0 && operand.shape[axis].is_constant());
    }
    if (fixed) {
      operand.constant =
          Tensor(buffer.dtype, {buffer.value.count() - offset.value()},
                 buffer.value.data<char>() + offset.value() * size, buffer.value.owner());
    }
    return operand;
  }

  Placement add_buffer(Buffer::Kind kind, const ir::Type& type, const ir::Axes& order,
                       int port = 0) {
    schedule_.buffers.push_back({kind, type.dtype, ir::product(type.shape), port});
    return {{static_cast<int>(schedule_.buffers.size()) - 1},
            type.shape,
            strides_in_order(type.shape, order)};
  }

  const Buffer& buffer_of(const Placement& placement) const {
    return schedule_.buffers[placement.location.buffer];
  }
  DType dtype_of(const Placement& placement) const { return buffer_of(placement).dtype; }
  DType narrowed(DType dtype) const { return dtype == DType::Float32 ? storage_ : dtype; }
  ir::Axes order(const Placement& placement) const {
    return order_of(placement.shape, placement.strides, schedule_.typical);
  }
  int64_t typical_count(ir::Value value) const {
    return ir::product(value.shape()).evaluate(schedule_.typical);
  }

  const Part& part_;
  const Backend& backend_;
  const Pins& pins_;
  const DType storage_;
  Schedule schedule_;
  Wishes wishes_;
  ir::NodeSet members_{part_.nodes.size()};
  /// The results of contractions that can be stored narrow.
  std::set<const ir::Node*> tame_;
  /// Where each input of a concatenation starts.
  std::map<const ir::Node*, ir::Dims> starts_;
  /// The concatenations that wait for a home in a later one, which bounds a recursion.
  static constexpr int kMostOpenConcats = 128;
  int open_concats_ = 0;
  std::vector<Placement> ports_;
  /// The output whose buffer a value can be computed straight into.
  std::map<ir::Value, int> destinations_;
  ir::ValueMap<Placement> placed_;
  ir::ValueMap<std::vector<Placement>> copies_;
};

}  // namespace

Schedule make_schedule(const Part& part, const Backend& backend, const Pins& pins,
                       const ir::Binding& hints) {
  return Scheduler(part, backend, pins, hints).run();
}

}  // namespace conrod::plan
