#include "plan/executable.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/fork.h"
#include "base/report.h"
#include "base/system.h"
#include "plan/custom.h"
#include "plan/program.h"
#include "plan/region_plans.h"
#include "plan/run_limit.h"
#include "reference/fold.h"
#include "reference/interpreter.h"

namespace conrod::plan {
namespace {

bool is_aligned(const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data()) % kPortAlignment == 0;
}

Tensor copy_to(Device device, const Tensor& tensor, Queue& queue) {
  if (tensor.dtype() == DType::String) return tensor.clone();
  Tensor copy = device.is_cpu() ? Tensor(tensor.dtype(), tensor.shape())
                                : queue.allocate(tensor.dtype(), tensor.shape());
  queue.copy(tensor, copy);
  return copy;
}

Datum with_tensors(Datum datum, FunctionRef<Tensor(const Tensor&)> change) {
  if (auto* tensor = std::get_if<Tensor>(&datum)) *tensor = change(*tensor);
  if (auto* sequence = std::get_if<Sequence>(&datum)) {
    for (Tensor& item : *sequence) item = change(item);
  }
  return datum;
}

/// One run of a program.
class Runner : public reference::Interpreter {
 public:
  Runner(const Program& program, Context& context, Device device, RegionPlans& regions,
         Timings* timings, Watcher* watcher = nullptr)
      : program_(program),
        context_(context),
        device_(device),
        regions_(regions),
        timings_(timings),
        watcher_(watcher) {}

  /// Computes `value` straight into `tensor`, if that turns out to fit.
  void aim(ir::Value value, const Tensor& tensor) { targets_.emplace(value, tensor); }

 protected:
  Data evaluate(const ir::Node& node, const Data& inputs, const ir::Binding& binding) override {
    if (const auto schedule = program_.schedule_of(node))
      return launch(node, schedule, inputs, binding);
    const DeviceCall* plugin = device_call(node);
    const double start = timings_ != nullptr ? now() : 0;
    Data results = plugin != nullptr ? plugin->run(inputs, context_.queue())
                                     : Interpreter::evaluate(node, inputs, binding);
    if (timings_ != nullptr && plugin != nullptr) context_.queue().wait();
    if (timings_ != nullptr) count_time(&node, start);
    return results;
  }

  Data run_deferred(const ir::op::Deferred& op, Data inputs) override {
    const std::shared_ptr<const Program> program = regions_.get(op.region, inputs);
    const double start = timings_ != nullptr ? now() : 0;
    Data results = Runner(*program, context_, device_, regions_, nullptr, watcher_)
                       .run(program->driver(), std::move(inputs));
    if (timings_ != nullptr) {
      context_.queue().wait();
      count_time(&op, start);
    }
    return results;
  }

  Datum to_host(const Datum& datum) override {
    return with_tensors(datum, [&](const Tensor& tensor) {
      return tensor.device().is_cpu() ? tensor : copy_to({}, tensor, context_.queue());
    });
  }

 private:
  void count_time(const void* key, double start) {
    Measure& measure = (*timings_)[key];
    measure.seconds += now() - start;
    ++measure.calls;
  }

  bool is_port(const Tensor& tensor) const {
    return tensor.device() == device_ && is_aligned(tensor);
  }

  Data launch(const ir::Node& node, const std::shared_ptr<const Schedule>& schedule,
              const Data& data, const ir::Binding& binding) {
    Queue& queue = context_.queue();
    std::vector<Tensor> inputs;
    for (const Datum& datum : data) {
      const auto& tensor = std::get<Tensor>(datum);
      inputs.push_back(is_port(tensor) ? tensor : copy_to(device_, tensor, queue));
    }
    std::vector<Tensor> outputs;
    for (int i = 0; const ir::Type& type : schedule->outputs) {
      const Shape shape = ir::evaluate(type.shape, binding);
      const auto target = targets_.find({const_cast<ir::Node*>(&node), i++});
      const bool fits = target != targets_.end() && is_port(target->second) &&
                        target->second.dtype() == type.dtype && target->second.shape() == shape;
      outputs.push_back(fits ? target->second : queue.allocate(type.dtype, shape));
    }
    if (watcher_ != nullptr) {
      watcher_->run(*schedule, binding, inputs, outputs, queue);
    } else {
      context_.run(schedule, binding, inputs, outputs, timings_);
    }
    return {outputs.begin(), outputs.end()};
  }

  const Program& program_;
  Context& context_;
  Device device_;
  RegionPlans& regions_;
  Timings* timings_;
  Watcher* watcher_;
  std::map<ir::Value, Tensor> targets_;
};

bool overlap(const Tensor& a, const Tensor& b) {
  return a.device() == b.device() && a.data<char>() < b.data<char>() + b.byte_size() &&
         b.data<char>() < a.data<char>() + a.byte_size();
}

/// Whether results may go straight into the caller's buffers: no input may be lost by it.
bool is_apart(const std::vector<std::optional<Tensor>>& targets, const Data& inputs) {
  bool apart = true;
  for (const Datum& input : inputs) {
    with_tensors(input, [&](const Tensor& tensor) {
      for (const auto& target : targets) apart &= !target || !overlap(*target, tensor);
      return tensor;
    });
  }
  return apart;
}

}  // namespace

class Executable::State {
 public:
  State(std::shared_ptr<Backend> device_backend, ir::Graph graph,
        const std::vector<ir::Binding>& tuned, const Prepare& prepare, Pins pinned)
      : backend(std::move(device_backend)),
        pins(std::move(pinned)),
        prepare_(prepare),
        regions_(*backend, prepare, pins, Constants::Released) {
    prepare(graph);
    std::vector<Schedule*> made;
    for (const ir::Binding& binding : tuned) {
      if (binding.empty()) continue;
      progress("planning", std::ssize(programs), std::ssize(tuned));
      programs.emplace_back(special_graph(graph, binding), *backend, pins, binding, made);
    }
    programs.emplace_back(std::move(graph), *backend, pins,
                          tuned.empty() ? ir::Binding() : tuned[0], made);
    compile(made, *backend, pins, Constants::Released);
  }

  const Program& program_for(const Data& inputs) const {
    const auto takes_inputs = [&](const Program& program) {
      return std::ranges::equal(
          program.driver().inputs, inputs, [](ir::Value port, const Datum& datum) {
            const auto* tensor = std::get_if<Tensor>(&datum);
            return !port.type().is_tensor() ||
                   (tensor != nullptr && std::ranges::equal(port.shape(), tensor->shape(),
                                                            [](const ir::Dim& dim, int64_t size) {
                                                              return !dim.is_constant() ||
                                                                     dim == size;
                                                            }));
          });
    };
    return *std::find_if(programs.begin(), std::prev(programs.end()), takes_inputs);
  }

  /// Lends a context for one run, which has ended or is enqueued on `stream` when this returns.
  void with_context(std::optional<uintptr_t> stream, const Data& alive,
                    FunctionRef<void(Context&)> work) {
    const auto capture = stream && streams_ ? streams_->join_capture(*stream) : nullptr;
    std::unique_ptr<Context> context =
        capture ? take_for_capture(*stream, capture->id) : take_context(stream);
    Queue& queue = context->queue();
    std::exception_ptr failure;
    try {
      queue.start(stream);
      work(*context);
      if (!stream) queue.wait();
    } catch (...) {
      failure = std::current_exception();
    }
    queue.finish(stream || failure ? alive : Data());
    const std::lock_guard lock(mutex_);
    (capture ? captured_ : idle_)
        .push_back({stream, std::move(context), capture ? capture->id : 0});
    if (failure) std::rethrow_exception(failure);
  }

  Data run(const Data& inputs, const RunOptions& options, Timings* timings) {
    const Program& program = program_for(inputs);
    const ir::Values& ports = program.driver().outputs;
    if (!options.stream) wait();  // brings to light what went wrong in runs that did not wait
    Data alive = inputs;
    Data outputs;
    for (const auto& target : options.into) {
      if (target) alive.emplace_back(*target);
    }
    with_context(options.stream, alive, [&](Context& context) {
      Runner runner(program, context, backend->device(), regions_, timings);
      const bool apart = is_apart(options.into, inputs);
      for (size_t i = 0; apart && i < options.into.size(); ++i) {
        if (options.into[i]) runner.aim(ports[i], *options.into[i]);
      }
      outputs = runner.run(program.driver(), inputs);
      deliver(outputs, program, options, apart, context.queue());
    });
    return outputs;
  }

  Data watch(ir::Graph graph, const Data& inputs, Watcher& watcher) {
    const Program& real = program_for(inputs);
    prepare_(graph);
    if (&real != &programs.back()) graph = special_graph(graph, real.hints());
    const Program twin(std::move(graph), *backend, pins, real.hints(), Constants::Kept);
    RegionPlans regions(*backend, prepare_, pins, Constants::Kept);
    Data outputs;
    with_context({}, inputs, [&](Context& context) {
      outputs = Runner(twin, context, backend->device(), regions, nullptr, &watcher)
                    .run(twin.driver(), inputs);
      deliver(outputs, twin, {}, true, context.queue());
    });
    return outputs;
  }

  void wait() {
    const std::lock_guard lock(mutex_);
    for (const Idle& idle : idle_) {
      if (idle.stream) idle.context->queue().wait();
    }
    for (const Idle& captured : captured_) captured.context->queue().wait();
  }

  const std::shared_ptr<Backend> backend;
  const Pins pins;
  /// The special plans, and then the general one.
  std::list<Program> programs;

 private:
  struct Idle {
    std::optional<uintptr_t> stream;
    std::unique_ptr<Context> context;
    uint64_t capture = 0;
  };

  ir::Graph special_graph(const ir::Graph& general, const ir::Binding& binding) const {
    ir::Graph special = ir::specialise(general, {binding.begin(), binding.end()}, reference::fold);
    prepare_(special);
    return special;
  }

  /// Runs on one stream share a context, and a few streams get one each so that they can overlap.
  std::unique_ptr<Context> take_context(std::optional<uintptr_t> stream) {
    constexpr size_t kMostStreams = 4;
    const std::lock_guard lock(mutex_);
    auto found = std::ranges::find(idle_, stream, &Idle::stream);
    if (found == idle_.end() && idle_.size() >= kMostStreams) found = idle_.begin();
    if (found == idle_.end()) return std::make_unique<Context>(*backend);
    std::unique_ptr<Context> context = std::move(found->context);
    idle_.erase(found);
    return context;
  }

  /// The caller's graph holds addresses in its context, which so serves no other run again. The
  /// context of the last run is taken, since that run has bound the plan and warmed the libraries.
  std::unique_ptr<Context> take_for_capture(uintptr_t stream, uint64_t capture) {
    const std::lock_guard lock(mutex_);
    const auto take = [](std::vector<Idle>& list, std::vector<Idle>::iterator entry) {
      std::unique_ptr<Context> context = std::move(entry->context);
      list.erase(entry);
      return context;
    };
    const auto same = std::ranges::find_if(captured_, [&](const Idle& entry) {
      return entry.stream == stream && entry.capture == capture;
    });
    if (same != captured_.end()) return take(captured_, same);
    auto context =
        idle_.empty() ? std::make_unique<Context>(*backend) : take(idle_, idle_.end() - 1);
    streams_->dedicate(context->queue());
    return context;
  }

  /// Puts each output where the caller wants it, in memory that nothing else holds.
  void deliver(Data& outputs, const Program& program, const RunOptions& options, bool apart,
               Queue& queue) const {
    const ir::Values& ports = program.driver().outputs;
    const Device device = options.outputs_on_device ? backend->device() : Device();
    const auto target_of = [&](size_t i) {
      return i < options.into.size() ? options.into[i] : std::nullopt;
    };
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool fresh = program.schedule_of(*ports[i].node) != nullptr &&
                         std::ranges::count(ports, ports[i]) == 1;
      outputs[i] = with_tensors(std::move(outputs[i]), [&](const Tensor& tensor) {
        const bool stays = target_of(i) ? fresh || apart : fresh && tensor.device() == device;
        return stays ? tensor : copy_to(device, tensor, queue);
      });
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::optional<Tensor> target = target_of(i);
      if (!target) continue;
      const auto* result = std::get_if<Tensor>(&outputs[i]);
      CONROD_CHECK(result != nullptr, "output {} is not a tensor, so it cannot go into a buffer",
                   i + 1);
      CONROD_CHECK(result->dtype() == target->dtype() && result->shape() == target->shape(),
                   "output {} is {}, but the buffer given for it is {}", i + 1, *result, *target);
      if (result->data() != target->data()) queue.copy(*result, *target);
      outputs[i] = *target;
    }
  }

  Prepare prepare_;
  RegionPlans regions_;
  ForkSafeMutex mutex_;
  std::vector<Idle> idle_;
  std::vector<Idle> captured_;
  const Streams* streams_ = Streams::of(*backend);
};

Executable::Executable(std::shared_ptr<Backend> backend, ir::Graph graph,
                       std::vector<ir::Binding> tuned, Prepare prepare, Pins pins)
    : state_(std::make_unique<State>(std::move(backend), std::move(graph), tuned, prepare,
                                     std::move(pins))) {}

Executable::~Executable() = default;

Data Executable::run(const Data& inputs, const RunOptions& options) const {
  Data outputs;
  within_limits(options, [&] { outputs = state_->run(inputs, options, nullptr); });
  return outputs;
}

std::vector<StepReport> Executable::steps() const { return state_->programs.front().report(); }

std::vector<StepReport> Executable::profile(const Data& inputs) const {
  Timings timings;
  state_->run(inputs, {.outputs_on_device = true}, &timings);
  return state_->program_for(inputs).report(&timings);
}

Data Executable::watch(ir::Graph graph, const Data& inputs, Watcher& watcher) const {
  return state_->watch(std::move(graph), inputs, watcher);
}

Tensor Executable::to_device(const Tensor& tensor) const {
  Tensor copy;
  state_->with_context({}, {}, [&](Context& context) {
    copy = copy_to(backend().device(), tensor, context.queue());
  });
  return copy;
}

Tensor Executable::to_host(const Tensor& tensor) const {
  wait();
  Tensor copy;
  state_->with_context({}, {},
                       [&](Context& context) { copy = copy_to({}, tensor, context.queue()); });
  return copy;
}

void Executable::wait() const { state_->wait(); }

Backend& Executable::backend() const { return *state_->backend; }

}  // namespace conrod::plan
