#include "plan/context.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "plan/arena.h"
#include "plan/joint.h"

namespace conrod::plan {

/// A schedule under one binding.
class Context::Instance {
 public:
  Instance(const Schedule& schedule, const ir::Binding& binding, Queue& queue, bool side_by_side)
      : schedule_(schedule) {
    for (const auto& [name, typical] : schedule.typical) binding_[name] = binding.at(name);
    std::vector<Tenant> tenants;
    for (const Buffer& buffer : schedule.buffers) {
      const int64_t count = buffer.kind == Buffer::Kind::Arena ? buffer.count.evaluate(binding) : 0;
      tenants.push_back({checked_mul(count, size_of(buffer.dtype))});
    }
    const std::vector<bool> hands_on = find_handovers(schedule);
    const auto is_empty = [&](const Step& step) {
      return ir::product(step.group.output().shape).evaluate(binding) == 0;
    };
    for (size_t at = 0; at < schedule.steps.size(); ++at) {
      std::span<const Step> steps(&schedule.steps[at], 1);
      if (is_empty(steps[0])) continue;
      const bool may_join = hands_on[at] && !is_empty(schedule.steps[at + 1]);
      auto launch = may_join ? bind_both(steps[0], schedule.steps[at + 1], queue) : nullptr;
      if (launch != nullptr) steps = {&schedule.steps[at++], 2};
      const int number = static_cast<int>(launches_.size());
      launches_.push_back(launch != nullptr ? std::move(launch) : bind(steps[0], queue));
      steps_.push_back(steps);
      backwards_.push_back(should_go_backwards(steps[0], tenants));
      for (const Step& step : steps) {
        for (const Location& input : step.inputs) tenants[input.buffer].readers.push_back(number);
      }
      for (const Location& output : steps.back().outputs) {
        tenants[output.buffer].writers.push_back(number);
      }
      tenants.push_back({launches_.back()->workspace_bytes(), {number}});
    }
    if (queue.wants_exact_memory()) {
      for (const Tenant& tenant : tenants) {
        exact_.push_back(takes_room(tenant) ? queue.allocate(DType::UInt8, {tenant.bytes})
                                            : Tensor());
      }
    }
    layout_ = lay_out_arena(tenants, static_cast<int>(steps_.size()), side_by_side);
    live_bytes_ = live_bytes(tenants, static_cast<int>(steps_.size()));
  }

  bool serves(const ir::Binding& binding) const {
    return std::ranges::all_of(
        binding_, [&](const auto& symbol) { return binding.at(symbol.first) == symbol.second; });
  }

  int64_t arena_bytes() const { return exact_.empty() ? layout_.bytes : 0; }

  /// Drops all that holds the arena's address.
  void vacate() {
    recording_.reset();
    calls_.clear();
    ports_.clear();
    runs_ = 0;
  }

  void run(Queue& queue, const Tensor& arena, std::span<const Tensor> inputs,
           std::span<const Tensor> outputs, Timings* timings) {
    if (calls_.empty()) make_calls(arena.data<char>());
    for (const Port& port : ports_) {
      void* address = (port.is_input ? inputs : outputs)[port.number].data<char>() + port.offset;
      moved_ |= std::exchange(*port.argument, address) != address;
    }
    if (timings != nullptr) return measure(queue, *timings);
    // Sizes that come only once, as those that depend on data do, are not worth recording.
    if (++runs_ == 2) {
      recording_ = queue.record(calls_);
      moved_ = false;
    }
    if (recording_ != nullptr) return recording_->replay(calls_, std::exchange(moved_, false));
    for (const Call& call : calls_) queue.issue(call);
  }

 private:
  /// An argument that points into one of the schedule's inputs or outputs.
  struct Port {
    void** argument;
    bool is_input;
    int number;
    int64_t offset;
  };

  std::unique_ptr<Launch> bind(const Step& step, Queue& queue) const {
    try {
      return step.kernel->bind(binding_, queue);
    } catch (const Error& error) {
      ir::fail_at(step.group.origins, error.what());
    }
  }

  /// Null if they run apart.
  std::unique_ptr<Launch> bind_both(const Step& first, const Step& second, Queue& queue) const {
    return second.joint ? bind(*second.joint, queue)
                        : first.kernel->bind_with(*second.kernel, binding_);
  }

  /// Against the launch that wrote its first input.
  bool should_go_backwards(const Step& step, const std::vector<Tenant>& tenants) const {
    if (step.inputs.empty()) return false;
    const std::vector<int>& writers = tenants[step.inputs[0].buffer].writers;
    return !writers.empty() && !backwards_[writers.back()];
  }

  void measure(Queue& queue, Timings& timings) const {
    for (size_t i = 0; i < calls_.size(); ++i) {
      const double seconds = queue.time(calls_[i]);
      double operations = 0;
      for (const Step& step : steps_[i]) operations += cost_of(step.group, binding_).operations;
      for (const Step& step : steps_[i]) {
        Measure& measure = timings[&step];
        const Cost cost = cost_of(step.group, binding_);
        // Steps that share a launch share its time by their arithmetic.
        measure.seconds += steps_[i].size() > 1 ? seconds * cost.operations / operations : seconds;
        ++measure.calls;
        measure.joined |= steps_[i].size() > 1;
        measure.cost.operations += cost.operations;
        measure.cost.bytes += cost.bytes;
        measure.live_bytes = std::max(measure.live_bytes, live_bytes_[i]);
        measure.arena_bytes = std::max(measure.arena_bytes, layout_.bytes);
      }
    }
  }

  char* home_of(size_t tenant, char* arena) const {
    return exact_.empty() ? arena + layout_.offsets[tenant] : exact_[tenant].data<char>();
  }

  void make_calls(char* arena) {
    calls_.resize(steps_.size());
    for (size_t number = 0; number < steps_.size(); ++number) {
      std::span<const Step> steps = steps_[number];
      if (steps.size() > 1 && steps[1].joint) steps = {steps[1].joint.get(), 1};
      const Step& last = steps.back();
      size_t inputs = 0;
      for (const Step& step : steps) inputs += step.inputs.size();
      Call& call = calls_[number];
      call = {launches_[number].get(),
              {std::vector<void*>(inputs), std::vector<void*>(last.outputs.size()),
               home_of(schedule_.buffers.size() + number, arena), backwards_[number]},
              false,
              layout_.after[number],
              &last.group.origins};
      const size_t ports = ports_.size();
      for (auto argument = call.arguments.inputs.begin(); const Step& step : steps) {
        for (int i = 0; i < std::ssize(step.inputs); ++i, ++argument) {
          const bool handed_on = i == 0 && &step != steps.data();
          if (!handed_on && !step.kernel->holds(i)) point(*argument, step.inputs[i], arena);
        }
      }
      for (size_t i = 0; i < last.outputs.size(); ++i) {
        point(call.arguments.outputs[i], last.outputs[i], arena);
      }
      call.external = ports_.size() > ports;
    }
  }

  void point(void*& argument, const Location& location, char* arena) {
    const Buffer& buffer = schedule_.buffers[location.buffer];
    // A view of an empty buffer may start beyond it, and the buffer may have no address.
    const bool is_empty = buffer.count.evaluate(binding_) == 0;
    const int64_t offset =
        is_empty ? 0 : location.offset.evaluate(binding_) * size_of(buffer.dtype);
    if (buffer.kind == Buffer::Kind::Arena) {
      argument = home_of(location.buffer, arena) + offset;
    } else if (buffer.kind == Buffer::Kind::Constant) {
      argument = buffer.value.data<char>() + offset;
    } else {
      ports_.push_back({&argument, buffer.kind == Buffer::Kind::Input, buffer.port, offset});
    }
  }

  const Schedule& schedule_;
  ir::Binding binding_;
  /// Those of each launch: one, or two that a kernel runs as one.
  std::vector<std::span<const Step>> steps_;
  std::vector<std::unique_ptr<Launch>> launches_;
  std::vector<bool> backwards_;
  ArenaLayout layout_;
  /// In the arena's place, if the queue wants exact memory: one for each tenant.
  std::vector<Tensor> exact_;
  std::vector<int64_t> live_bytes_;
  std::vector<Call> calls_;
  std::vector<Port> ports_;
  std::unique_ptr<Recording> recording_;
  int64_t runs_ = 0;
  bool moved_ = false;
};

Context::Context(Backend& backend)
    : side_by_side_(!backend.device().is_cpu()), queue_(backend.make_queue()) {}

Context::~Context() = default;

reference::Frame& Context::frame_for(const ir::Graph& driver) {
  return scratch_.frames
      .try_emplace(&driver, driver, scratch_.spares, reference::Frame::Sizes::Remembered)
      .first->second;
}

void Context::drop_scratch() { scratch_ = {}; }

void Context::run(const std::shared_ptr<const Schedule>& schedule, const ir::Binding& binding,
                  std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                  Timings* timings) {
  Instance& instance = instance_for(schedule, binding);
  if (instance.arena_bytes() > arena_.count()) {
    for (auto& [key, recent] : recent_) std::ranges::for_each(recent.instances, &Instance::vacate);
    arena_ = {};  // first, so that the old and the new need not fit at once
    arena_ = queue_->allocate(DType::UInt8, {instance.arena_bytes()});
  }
  instance.run(*queue_, arena_, inputs, outputs, timings);
}

Context::Instance& Context::instance_for(const std::shared_ptr<const Schedule>& schedule,
                                         const ir::Binding& binding) {
  constexpr size_t kMostInstances = 16;
  auto found = recent_.find(schedule.get());
  if (found == recent_.end() || found->second.schedule.expired()) {
    std::erase_if(recent_, [](const auto& entry) { return entry.second.schedule.expired(); });
    found = recent_.emplace(schedule.get(), Recent{schedule}).first;
  }
  std::list<Instance>& instances = found->second.instances;
  const auto serving = std::ranges::find_if(
      instances, [&](const Instance& instance) { return instance.serves(binding); });
  if (serving != instances.end()) {
    instances.splice(instances.begin(), instances, serving);
  } else {
    instances.emplace_front(*schedule, binding, *queue_, side_by_side_);
    if (instances.size() > kMostInstances) instances.pop_back();
  }
  return instances.front();
}

}  // namespace conrod::plan
