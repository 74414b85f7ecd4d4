#include "engine/backends.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/report.h"
#include "base/text.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

namespace conrod::engine {
namespace {

bool quantises(const std::vector<onnx::Node>& nodes) {
  for (const onnx::Node& node : nodes) {
    const std::string& type = node.op_type;
    if (type.ends_with("uantizeLinear") || type.starts_with("QLinear") ||
        type.ends_with("Integer")) {
      return true;
    }
    for (const auto& [name, attribute] : node.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value);
      if (body != nullptr && quantises((*body)->nodes)) return true;
    }
  }
  return false;
}

bool is_quantised(const onnx::Model& model) {
  return quantises(model.graph.nodes) ||
         std::ranges::any_of(model.functions,
                             [](const onnx::Function& body) { return quantises(body.nodes); });
}

Device choose_device(const std::string& name) {
  if (const std::optional<Device> device = parse_device(name)) return *device;
  if (!cuda::has_gpu()) return {};
  const std::optional<std::string> obstacle = cuda::obstacle(0);
  if (!obstacle) return {Device::Kind::Cuda, 0};
  note("running on the CPU, because the GPU cannot be used: " + *obstacle);
  return {};
}

plan::Precision choose_precision(const std::string& name, Device device) {
  if (name == "best" && !device.is_cpu()) return plan::Precision::Fp16;
  return plan::precision_named(name).value_or(plan::Precision::Fp32);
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

std::shared_ptr<plan::Backend> choose_backend(const onnx::Model& model,
                                              const std::string& precision,
                                              const Placement& placement, Cache::Entries answers) {
  check_precision(precision);
  if (placement.threads) check_threads(*placement.threads);
  CONROD_CHECK(precision != "int8" || is_quantised(model),
               "int8 needs value ranges, and the model has no QuantizeLinear or DequantizeLinear "
               "nodes to give them\n  quantise the model first, or choose fp16");

  const Device device = choose_device(placement.device);
  const plan::BackendOptions options = {
      .precision = choose_precision(precision, device),
      .threads = placement.threads,
      .cache = std::make_shared<Cache>(Cache::default_folder(), std::move(answers))};
  std::shared_ptr<plan::Backend> backend =
      device.is_cpu() ? cpu::make_backend(options) : cuda::make_backend(device.index, options);

  const std::string actual = to_string(backend->precision());
  if (precision == "int8") {
    note(fmt::format("the model is quantised as written, and the work between runs in {}", actual));
  } else if (precision != "best" && precision != actual) {
    note(fmt::format("{} is not available on {}, so the engine runs in {}", precision,
                     to_string(device), actual));
  }
  return backend;
}

}  // namespace conrod::engine
