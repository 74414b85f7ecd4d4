#include "cuda/queue.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cuda/generated.h"
#include "cuda/nvtx.h"
#include "cuda/recording.h"
#include "ir/infer.h"

namespace conrod::cuda {
namespace {

/// A dense vector whose length is the symbol "count".
plan::Operand any_vector(DType dtype) { return {dtype, {ir::Dim::symbol("count")}, {1}}; }

plan::Group storing(plan::Operand output) {
  const DType dtype = output.dtype;
  return {.formula = {{{plan::Formula::Step::Kind::Anchor, dtype}}},
          .outputs = {std::move(output)}};
}

}  // namespace

struct Queue::Fault {
  int64_t site;
  int64_t index;
  int64_t size;
};

void launch_on(Stream stream, const Gpu& gpu, const Command& command) {
  std::array<LaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (gpu.architecture >= 90) attributes[count++] = {LaunchAttribute::kDependentLaunch, {1}};
  if (command.cluster > 1)
    attributes[count++] = {LaunchAttribute::kClusterSize, {command.cluster, 1, 1}};
  const LaunchConfig config{command.grid, {command.threads, 1, 1}, command.shared_bytes,
                            stream,       attributes.data(),       count};
  driver().launch(&config, command.function->handle, command.parameters().data(), nullptr);
}

Queue::Queue(Toolbox& toolbox)
    : toolbox_(toolbox),
      own_stream_(make_stream(toolbox.gpu, /*isolated=*/false)),
      stream_(own_stream_.get()),
      pool_(std::make_shared<Pool>(toolbox.memory)) {
  constexpr unsigned kVisibleToDevice = 2;
  const Current current(gpu());
  void* mapped = nullptr;
  driver().allocate_mapped(&mapped, sizeof(Fault), kVisibleToDevice);
  *static_cast<Fault*>(mapped) = {};
  fault_ = own(gpu(), mapped, driver().free_mapped);
}

Queue::~Queue() {
  const Current current(gpu());
  if (!in_flight_.empty()) driver().await_event.status(in_flight_.back().done.get());
  driver().await_stream.status(own_stream_.get());
  handles_.clear();
  pool_->close();
  // Only trials use the helpers, and their memory is no part of the engine's.
  if (!helpers_.empty()) toolbox_.memory->forget_peak();
}

void Queue::start(std::optional<uintptr_t> stream) {
  current_.emplace(gpu());
  const Stream previous =  // NOLINTNEXTLINE(performance-no-int-to-ptr)
      std::exchange(stream_, stream ? reinterpret_cast<Stream>(*stream) : own_stream_.get());
  if (previous != stream_ && !in_flight_.empty()) {
    driver().order_after(stream_, in_flight_.back().done.get(), 0);
  }
  raise_fault(false);
}

void Queue::dedicate() {
  const Current current(gpu());
  // A captured stream cannot wait for an event from outside its graph.
  if (!in_flight_.empty()) driver().await_event.status(in_flight_.back().done.get());
  in_flight_.clear();
  pool_->pin();
  dedicated_ = true;
}

void Queue::expect_no_capture() const {
  CONROD_CHECK(!dedicated_,
               "the stream is being captured, but this run needs the host\n"
               "  keep every input and output on the GPU; a model with sizes that depend on data, "
               "control flow or steps on the host cannot be captured");
}

void Queue::finish(Data alive) {
  if (dedicated_) {
    captured_.insert(captured_.end(), alive.begin(), alive.end());
    pool_->mark(nullptr, stream_);
    return current_.reset();
  }
  while (!in_flight_.empty() &&
         driver().query_event.status(in_flight_.front().done.get()) != Driver::kNotReady) {
    spare_events_.push_back(std::move(in_flight_.front().done));
    in_flight_.pop_front();
  }
  Owned<Event> done;
  if (spare_events_.empty()) {
    done = make_event(gpu(), false);
  } else {
    done = std::move(spare_events_.back());
    spare_events_.pop_back();
  }
  driver().record_event.status(done.get(), stream_);
  pool_->mark(done, stream_);
  in_flight_.push_back({std::move(done), std::move(alive)});
  current_.reset();
}

void Queue::wait() {
  if (current_) {
    expect_no_capture();
    driver().await_stream(stream_);
  } else if (!in_flight_.empty()) {
    // Between runs, the caller's stream may no longer exist.
    const Current current(gpu());
    driver().await_event(in_flight_.back().done.get());
  }
  for (InFlight& run : in_flight_) run.alive.clear();
  raise_fault(current_.has_value());
}

void Queue::raise_fault(bool of_this_run) {
  auto* const fault = static_cast<volatile Fault*>(fault_.get());
  if (fault->site == 0) return;
  const Fault seen{fault->site, fault->index, fault->size};
  fault->site = 0;
  const auto& [origins, message] = sites_.at(seen.site - 1);
  const char* when = "\n  that was in an earlier run on a stream, whose results are wrong";
  ir::fail_at(origins, ir::with_sizes(message, seen.index, seen.size) + (of_this_run ? "" : when));
}

uint64_t Queue::fault_site(const std::string& message) {
  const std::pair site(issuing_ != nullptr ? *issuing_ : ir::Origins(), message);
  const auto number = std::ranges::find(sites_, site) - sites_.begin();
  if (number == std::ssize(sites_)) sites_.push_back(site);
  return number + 1;
}

Tensor Queue::allocate(DType dtype, const Shape& shape) {
  return pool_->allocate(dtype, shape, stream_);
}

void Queue::copy(const Tensor& from, const Tensor& to) {
  if (from.device().is_cpu() || to.device().is_cpu()) expect_no_capture();
  if (from.count() > 0) driver().copy(to.data(), from.data(), from.byte_size(), stream_);
  if (to.device().is_cpu()) wait();
}

void Queue::issue(const plan::Call& call) { issue_into(*this, call); }

void Queue::issue_into(Sink& sink, const plan::Call& call) {
  sink_ = &sink;
  issuing_ = call.origins;
  const NvtxRange range(call.origins);
  plan::Queue::issue(call);
}

void Queue::launch(const Command& command) { launch_on(stream_, gpu(), command); }

void Queue::call_library(FunctionRef<void(Stream)> call) {
  called_library_ = true;
  call(stream_);
}

void* Queue::handle(const char* library, FunctionRef<std::shared_ptr<void>()> make) {
  std::shared_ptr<void>& handle = handles_[library];
  if (handle == nullptr) handle = make();
  return handle.get();
}

std::unique_ptr<plan::Recording> Queue::record(std::span<const plan::Call> calls) {
  return calls.empty() || dedicated_ ? nullptr : record_graph(*this, calls);
}

double Queue::seconds_of(FunctionRef<void()> work) {
  const Owned<Event> begin = make_event(gpu(), true);
  const Owned<Event> end = make_event(gpu(), true);
  driver().record_event(begin.get(), stream_);
  work();
  driver().record_event(end.get(), stream_);
  wait();
  float milliseconds = 0;
  driver().elapsed_milliseconds(&milliseconds, begin.get(), end.get());
  return milliseconds * 1e-3;
}

double Queue::time(const plan::Call& call) {
  constexpr double kLong = 2e-3;
  constexpr int kMostRepeats = 16;
  constexpr int kRounds = 4;
  called_library_ = false;
  double once = seconds_of([&] { issue(call); });
  // A library loads its kernels on their first call.
  if (called_library_ || once < 10 * kLong) once = seconds_of([&] { issue(call); });
  if (once > kLong) return once;

  // In a graph, and each after the last, as it will run.
  const int repeats =
      std::clamp(static_cast<int>(kLong / 4 / std::max(once, 1e-6)), 2, kMostRepeats);
  std::vector<plan::Call> calls(repeats, {call.launch, call.arguments, false, {}, call.origins});
  for (int i = 1; i < repeats; ++i) calls[i].after = {i - 1};
  const std::unique_ptr<plan::Recording> graph = record(calls);
  double best = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    graph->replay(calls, false);  // keeps the card busy while the host enqueues the timed one
    best = std::min(best, seconds_of([&] { graph->replay(calls, false); }));
  }
  return best / repeats;
}

void Queue::run_helper(const std::string& key, FunctionRef<std::unique_ptr<plan::Kernel>()> make,
                       const ir::Binding& binding, const plan::Arguments& arguments) {
  std::unique_ptr<plan::Kernel>& kernel = helpers_[key];
  if (kernel == nullptr) kernel = make();
  const std::unique_ptr<plan::Launch> launch = kernel->bind(binding, *this);
  issue({launch.get(), arguments});
}

void Queue::fill_randomly(const Tensor& tensor, uint32_t seed) {
  const auto make = [&] {
    const plan::Group group = storing(any_vector(tensor.dtype()));
    Source source("noise.cu", group, {{0}}, 1);
    source.size("COUNT", group.output().shape[0]).size("SEED", ir::Dim::symbol("seed"));
    return generate(toolbox_, source, Grid::covering(group.output().shape[0]));
  };
  run_helper("noise " + to_string(tensor.dtype()), make,
             {{"count", tensor.count()}, {"seed", seed}}, {.outputs = {tensor.data()}});
}

double Queue::relative_error(const Tensor& actual, const Tensor& expected) {
  constexpr int kBlocks = 512;
  constexpr int kThreads = 256;
  const auto make = [&] {
    plan::Group group = storing({DType::Float64, {kBlocks, 2}, {2, 1}});
    group.inputs.assign(2, any_vector(actual.dtype()));
    Source source("compare.cu", group, {{0}, {1}}, 1);
    source.input("Actual", 0, group.inputs[0], {{0}}, 1)
        .input("Expected", 1, group.inputs[1], {{0}}, 1);
    source.size("COUNT", group.inputs[0].shape[0]).constant("LANES", kThreads);
    return generate(toolbox_, source, {kBlocks, kThreads});
  };
  const Tensor sums = allocate(DType::Float64, {kBlocks, 2});
  run_helper("compare " + to_string(actual.dtype()), make, {{"count", actual.count()}},
             {{actual.data(), expected.data()}, {sums.data()}});
  const Tensor host(sums.dtype(), sums.shape());
  copy(sums, host);
  std::array<double, 2> totals{};
  for (int i = 0; i < 2 * kBlocks; ++i) totals[i % 2] += host.data<double>()[i];
  return totals[0] == 0 ? 0 : std::sqrt(totals[0] / totals[1]);
}

}  // namespace conrod::cuda
