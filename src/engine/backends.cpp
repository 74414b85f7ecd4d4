#include "engine/backends.h"

#include <charconv>

#include "base/error.h"
#include "base/report.h"
#include "base/text.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

namespace conrod::engine {
namespace {

Device choose_device(const std::string& name) {
  if (const std::optional<Device> device = parse_device(name)) return *device;
  if (!cuda::has_gpu()) return {};
  const std::optional<std::string> obstacle = cuda::obstacle(0);
  if (!obstacle) return {Device::Kind::Cuda, 0};
  note("running on the CPU, because the GPU cannot be used: " + *obstacle);
  return {};
}

plan::Precision choose_precision(const std::string& name, Device device) {
  // On a GPU, what int8 leaves in floating point would take most of the time in fp32.
  if ((name == "best" || name == "int8") && !device.is_cpu()) return plan::Precision::Fp16;
  return plan::precision_named(name).value_or(plan::Precision::Fp32);
}

plan::Effort effort_named(const std::string& name) {
  if (name == "low") return plan::Effort::Low;
  if (name == "high") return plan::Effort::High;
  CONROD_CHECK(name == "normal", "there is no effort {}\n  choose low, normal or high",
               in_quotes(name));
  return plan::Effort::Normal;
}

}  // namespace

void check_precision(const std::string& precision) {
  CONROD_CHECK(plan::precision_named(precision) || precision == "int8" || precision == "best",
               "there is no precision {}\n  choose fp32, tf32, fp16, bf16, int8 or best",
               in_quotes(precision));
}

void check_threads(int64_t threads) {
  constexpr int64_t kMostThreads = 1024;
  CONROD_CHECK(threads >= 1 && threads <= kMostThreads,
               "cannot run on {} threads\n  choose from 1 to {}, or leave it out to use every core",
               threads, kMostThreads);
}

void check_search(const Search& search) {
  effort_named(search.effort);
  CONROD_CHECK(search.workspace.value_or(0) >= 0,
               "a workspace cannot have {} bytes\n  give 0 or more, or leave it out for no cap",
               search.workspace.value_or(0));
}

void check_timeout(double seconds) {
  CONROD_CHECK(seconds > 0,
               "a run cannot end within {:g} seconds\n  give a time limit above 0, or none",
               seconds);
}

std::optional<Device> parse_device(const std::string& name) {
  if (name == "auto") return std::nullopt;
  if (name == "cpu") return Device{};
  if (name == "cuda") return Device{Device::Kind::Cuda, 0};
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    const char* end = name.data() + name.size();
    uint16_t index = 0;
    const auto [stop, error] = std::from_chars(name.data() + kPrefix.size(), end, index);
    if (error == std::errc() && stop == end) return Device{Device::Kind::Cuda, index};
  }
  fail("there is no device {}\n  choose auto, cpu, cuda, or a GPU by number as in cuda:1",
       in_quotes(name));
}

std::shared_ptr<plan::Backend> make_backend(const std::string& precision,
                                            const Placement& placement,
                                            std::shared_ptr<Cache> cache, const Search& search) {
  check_precision(precision);
  check_search(search);
  if (placement.threads) check_threads(*placement.threads);
  const Device device = placement.stand_in ? Device() : choose_device(placement.device);
  const plan::BackendOptions options = {.precision = choose_precision(precision, device),
                                        .threads = placement.threads,
                                        .cache = std::move(cache),
                                        .search = {effort_named(search.effort), search.workspace}};
  if (placement.stand_in) return placement.stand_in(options);
  return device.is_cpu() ? cpu::make_backend(options) : cuda::make_backend(device.index, options);
}

void note_if_wider(const std::string& precision, const plan::Backend& backend) {
  const std::string actual = to_string(backend.precision());
  if (!plan::precision_named(precision) || precision == actual) return;
  note(fmt::format("{} is not available on {}, so the engine runs in {}", precision,
                   backend.device(), actual));
}

}  // namespace conrod::engine
