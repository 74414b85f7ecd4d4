#include "plan/executable.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/fork.h"
#include "base/report.h"
#include "plan/data.h"
#include "plan/program.h"
#include "plan/region_plans.h"
#include "plan/run_limit.h"
#include "plan/runner.h"
#include "plan/streams.h"
#include "reference/fold.h"

namespace conrod::plan {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  return a.device() == b.device() && a.data<char>() < b.data<char>() + b.byte_size() &&
         b.data<char>() < a.data<char>() + a.byte_size();
}

/// Whether results may go straight into the caller's buffers: no input may be lost by it.
bool is_apart(const std::vector<std::optional<Tensor>>& targets, const Data& inputs) {
  bool apart = true;
  for (const Datum& input : inputs) {
    for (const Tensor& tensor : tensors_of(input)) {
      for (const auto& target : targets) apart &= !target || !overlap(*target, tensor);
    }
  }
  return apart;
}

/// The caller's memory, which a device may use after a run has returned.
Data memory_lent(const Data& inputs, const RunOptions& options) {
  Data lent = inputs;
  for (const auto& target : options.into) {
    if (target) lent.emplace_back(*target);
  }
  return lent;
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
    backend->expect(graph);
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
      context->drop_scratch();
    }
    queue.finish(stream || failure ? alive : Data());
    const std::lock_guard lock(mutex_);
    (capture ? captured_ : idle_)
        .push_back({stream, std::move(context), capture ? capture->id : 0});
    if (failure) std::rethrow_exception(failure);
  }

  void run(const Data& inputs, const RunOptions& options, Timings* timings, Data& outputs) {
    const Program& program = program_for(inputs);
    if (!options.stream) wait();  // brings to light what went wrong in runs that did not wait
    const Data alive = backend->device().is_cpu() ? Data() : memory_lent(inputs, options);
    with_context(options.stream, alive, [&](Context& context) {
      Runner runner(program, context, backend->device(), regions_, timings);
      const bool apart = is_apart(options.into, inputs);
      if (apart) runner.aim(options.into);
      if (timings != nullptr) {
        outputs = runner.run(program.driver(), inputs);  // remembers nothing, so all is timed
      } else {
        runner.run(context.frame_for(program.driver()), inputs, outputs);
      }
      deliver(outputs, program, options, apart, context.queue());
    });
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
    const auto target_of = [&](size_t i) -> const Tensor* {
      if (i >= options.into.size()) return nullptr;
      const std::optional<Tensor>& target = options.into[i];
      return target ? &*target : nullptr;
    };
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool fresh = program.schedule_of(*ports[i].node) != nullptr &&
                         std::ranges::count(ports, ports[i]) == 1;
      for (Tensor& tensor : tensors_of(outputs[i])) {
        const bool stays =
            target_of(i) != nullptr ? fresh || apart : fresh && tensor.device() == device;
        if (!stays) tensor = copy_to(device, tensor, queue);
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor* target = target_of(i);
      if (target == nullptr) continue;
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
  run(inputs, options, outputs);
  return outputs;
}

void Executable::run(const Data& inputs, const RunOptions& options, Data& outputs) const {
  within_limits(options, [&] { state_->run(inputs, options, nullptr, outputs); });
}

std::vector<StepReport> Executable::steps() const { return state_->programs.front().report(); }

std::vector<StepReport> Executable::profile(const Data& inputs) const {
  Timings timings;
  Data outputs;
  state_->run(inputs, {.outputs_on_device = true}, &timings, outputs);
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
