#include "tools/tensorrt/timing.h"

#include <chrono>
#include <thread>

#include "base/report.h"
#include "base/system.h"
#include "cuda/gpu.h"
#include "engine/pins.h"

namespace conrod::tools::tensorrt {
namespace {

using cuda::driver;

double milliseconds_since(double start) { return (now() - start) * 1e3; }

void pause(double milliseconds) {
  const double start = now();
  while (milliseconds_since(start) < milliseconds) {
    const double left = milliseconds - milliseconds_since(start);
    std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(std::min(left, 50.0)));
    check_interrupt();
  }
}

/// Where runs follow one another.
class Lane {
 public:
  virtual ~Lane() = default;
  /// Starts a run, and adds to `runs` those that it has waited for.
  virtual void advance(std::vector<Run>& runs) = 0;
  virtual void drain(std::vector<Run>& /*runs*/) {}
};

class CpuLane final : public Lane {
 public:
  CpuLane(const engine::Engine& engine, const Data& inputs) : engine_(engine), inputs_(inputs) {}

  void advance(std::vector<Run>& runs) override {
    const double start = milliseconds_since(origin_);
    engine_.run(inputs_);
    const double end = milliseconds_since(origin_);
    runs.push_back({{start, end}, {start, start}, {start, end}, {end, end}});
  }

 private:
  const engine::Engine& engine_;
  const Data& inputs_;
  double origin_ = now();
};

/// Copies and work have a stream each, and two runs are in flight, so that the card never waits for
/// the host. Every run copies the same bytes, which is why they may share their buffers.
class GpuLane final : public Lane {
 public:
  /// The same moment on the card's clock and on the host's.
  struct Origin {
    cuda::Owned<cuda::Event> event;
    double time;
  };

  static Origin start(const cuda::Gpu& gpu) {
    const cuda::Current current(gpu);
    const auto event = cuda::make_event(gpu, /*timed=*/true);
    driver().record_event(event.get(), nullptr);
    driver().await_event(event.get());
    return {event, now()};
  }

  GpuLane(const engine::Engine& engine, const cuda::Gpu& gpu, Origin origin, Data inputs,
          const std::set<std::string>& on_host, bool transfers)
      : engine_(engine),
        gpu_(gpu),
        origin_(std::move(origin)),
        inputs_(std::move(inputs)),
        transfers_(transfers) {
    for (auto& stream : streams_) stream = cuda::make_stream(gpu, /*isolated=*/true);
    for (Slot& slot : slots_) {
      for (auto& mark : slot.marks) mark = cuda::make_event(gpu, /*timed=*/true);
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      auto* tensor = std::get_if<Tensor>(&inputs_[i]);
      if (tensor == nullptr || tensor->dtype() == DType::String || tensor->count() == 0) continue;
      if (on_host.contains(engine.signature().inputs()[i].name)) continue;
      const Tensor staged = pinned(tensor->byte_size());
      std::ranges::copy(tensor->bytes(), staged.data<char>());
      *tensor = engine.executable().to_device(*tensor);
      if (transfers) uploads_.emplace_back(staged, *tensor);
    }
  }

  ~GpuLane() override {
    const cuda::Current current(gpu_);
    for (const auto& stream : streams_) driver().await_stream.status(stream.get());
  }

  void advance(std::vector<Run>& runs) override {
    const cuda::Current current(gpu_);
    Slot& slot = slots_[turn_++ % slots_.size()];
    collect(slot, runs);
    stage(slot, kIn, [&](cuda::Stream stream) {
      for (const auto& [from, to] : uploads_) {
        driver().copy(to.data(), from.data(), to.byte_size(), stream);
      }
    });
    stage(slot, kWork, [&](cuda::Stream stream) {
      const double start = milliseconds_since(origin_.time);
      slot.outputs = engine_.run(
          inputs_, {.stream = reinterpret_cast<uintptr_t>(stream), .outputs_on_device = true});
      slot.enqueue = {start, milliseconds_since(origin_.time)};
    });
    stage(slot, kOut, [&](cuda::Stream stream) {
      if (transfers_) download(slot.outputs, stream);
    });
  }

  void drain(std::vector<Run>& runs) override {
    const cuda::Current current(gpu_);
    for (size_t i = 0; i < slots_.size(); ++i) collect(slots_[turn_++ % slots_.size()], runs);
    engine_.executable().wait();
  }

 private:
  enum Stage { kIn, kWork, kOut, kStages };

  struct Slot {
    /// The start and the end of each stage.
    std::array<cuda::Owned<cuda::Event>, 2 * kStages> marks;
    std::optional<Span> enqueue;
    Data outputs;
  };

  Tensor pinned(int64_t bytes) const {
    const cuda::Current current(gpu_);
    void* memory = nullptr;
    driver().allocate_mapped(&memory, bytes, 0);
    return {DType::UInt8, {bytes}, memory, cuda::own(gpu_, memory, driver().free_mapped)};
  }

  void stage(const Slot& slot, Stage which, FunctionRef<void(cuda::Stream)> work) {
    cuda::Stream stream = streams_[which].get();
    if (which != kIn) driver().order_after(stream, slot.marks[2 * which - 1].get(), 0);
    driver().record_event(slot.marks[2 * which].get(), stream);
    work(stream);
    driver().record_event(slot.marks[2 * which + 1].get(), stream);
  }

  void download(const Data& outputs, cuda::Stream stream) {
    for (const Datum& output : outputs) {
      const auto* tensor = std::get_if<Tensor>(&output);
      if (tensor == nullptr || tensor->device().is_cpu() || tensor->count() == 0) continue;
      if (landing_.count() < tensor->byte_size()) {
        driver().await_stream(stream);
        landing_ = pinned(tensor->byte_size());
      }
      driver().copy(landing_.data(), tensor->data(), tensor->byte_size(), stream);
    }
  }

  void collect(Slot& slot, std::vector<Run>& runs) const {
    if (!slot.enqueue) return;
    driver().await_event(slot.marks.back().get());
    // Each length is asked for by itself, since a float loses microseconds after a few seconds.
    const auto span = [&](Stage which) {
      float start = 0;
      float length = 0;
      cuda::Event first = slot.marks[2 * which].get();
      driver().elapsed_milliseconds(&start, origin_.event.get(), first);
      driver().elapsed_milliseconds(&length, first, slot.marks[2 * which + 1].get());
      return Span{start, double{start} + length};
    };
    runs.push_back({*slot.enqueue, span(kIn), span(kWork), span(kOut)});
    slot.enqueue.reset();
    slot.outputs.clear();
  }

  const engine::Engine& engine_;
  const cuda::Gpu& gpu_;
  Origin origin_;
  Data inputs_;
  bool transfers_;
  std::vector<std::pair<Tensor, Tensor>> uploads_;
  Tensor landing_;
  std::array<cuda::Owned<cuda::Stream>, kStages> streams_;
  std::array<Slot, 2> slots_;
  size_t turn_ = 0;
};

using Lanes = std::vector<std::unique_ptr<Lane>>;

Lanes make_lanes(const engine::Engine& engine, const Data& inputs,
                 const std::set<std::string>& on_host, const Pace& pace) {
  Lanes lanes;
  const Device device = engine.backend().device();
  if (device.is_cpu()) {
    if (pace.streams > 1) note("the CPU has no streams: each run uses all of its cores");
    lanes.push_back(std::make_unique<CpuLane>(engine, inputs));
    return lanes;
  }
  const cuda::Gpu& gpu = cuda::Gpu::open(device.index);
  const GpuLane::Origin origin = GpuLane::start(gpu);
  for (int i = 0; i < pace.streams; ++i) {
    lanes.push_back(
        std::make_unique<GpuLane>(engine, gpu, origin, inputs, on_host, pace.transfers));
  }
  return lanes;
}

std::vector<Run> run_for(const Lanes& lanes, double seconds, int rounds, double idle_ms) {
  std::vector<Run> runs;
  const double start = now();
  for (int64_t round = 0; round < rounds || now() - start < seconds; ++round) {
    check_interrupt();
    for (const auto& lane : lanes) lane->advance(runs);
    pause(idle_ms);
  }
  for (const auto& lane : lanes) lane->drain(runs);
  std::ranges::stable_sort(runs, {}, [](const Run& run) { return run.copy_in.start; });
  return runs;
}

}  // namespace

Trace trace_runs(const engine::Engine& engine, const Data& inputs,
                 const std::set<std::string>& on_host, const Pace& pace) {
  const Lanes lanes = make_lanes(engine, inputs, on_host, pace);
  pause(pace.sleep_ms);
  Trace trace;
  trace.warm_ups = std::ssize(run_for(lanes, pace.warm_up_ms / 1e3, 0, pace.idle_ms));
  while (pace.seconds < 0) run_for(lanes, 1, 1, pace.idle_ms);
  trace.runs = run_for(lanes, pace.seconds, std::max(pace.iterations, 1), pace.idle_ms);
  return trace;
}

std::vector<Layer> layers_of(const std::vector<plan::StepReport>& steps) {
  constexpr size_t kMostNames = 8;
  std::vector<Layer> layers;
  for (const plan::StepReport& step : steps) {
    const size_t count = step.origins.size();
    std::string name = join(std::span(step.origins).first(std::min(count, kMostNames)), " + ",
                            [](const auto& source) { return engine::label_of(*source); });
    if (count > kMostNames) name += fmt::format(" + {} more", count - kMostNames);
    layers.push_back({name.empty() ? step.work : name, step});
  }
  return layers;
}

std::vector<Layer> profile_layers(const engine::Engine& engine, const Data& inputs, int passes) {
  engine.signature().check(inputs);
  std::vector<Layer> layers;
  const double start = now();
  for (int pass = 0; pass == 0 || (pass < passes && now() - start < 1); ++pass) {
    const std::vector<plan::StepReport> steps = engine.executable().profile(inputs);
    if (pass == 0) layers = layers_of(steps);
    for (size_t i = 0; i < layers.size(); ++i) {
      layers[i].milliseconds.push_back(steps.at(i).seconds * 1e3);
    }
  }
  return layers;
}

}  // namespace conrod::tools::tensorrt
