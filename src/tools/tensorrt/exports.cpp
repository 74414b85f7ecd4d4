#include "tools/tensorrt/exports.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.h"
#include "reference/evaluate.h"

namespace conrod::tools::tensorrt {
namespace {

using OrderedJson = nlohmann::ordered_json;

std::string dump(const OrderedJson& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, OrderedJson::error_handler_t::replace);
}

template <class Range, class Show>
std::string array_of(const Range& items, Show show) {
  return "[\n" + join(items, ",\n", show) + "\n]\n";
}

/// JSON has no such numbers, and these are the spellings that Python reads.
template <class T>
std::string spell(T value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return fmt::format("{}", value);
}

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

std::string dimensions_of(const Tensor& tensor) { return join(tensor.shape(), "x"); }

std::string values_of(const Tensor& tensor, std::string_view separator) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::String) {
    return join(tensor.values<std::string>(), separator, [](const auto& s) { return dump(s); });
  }
  if (dtype == DType::UInt64) return join(tensor.values<uint64_t>(), separator);
  if (dtype == DType::Float64) return join(tensor.values<double>(), separator, spell<double>);
  if (is_integer(dtype) || dtype == DType::Bool) {
    return join(reference::convert(tensor, DType::Int64).values<int64_t>(), separator);
  }
  CONROD_CHECK(is_float(dtype), "{} cannot be written as text\n  use --dumpRawBindingsToFile",
               dtype);
  return join(reference::convert(tensor, DType::Float32).values<float>(), separator, spell<float>);
}

std::vector<NamedTensor> named_tensors(const std::vector<engine::Port>& ports, const Data& data) {
  std::vector<NamedTensor> tensors;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&data[i])) {
      tensors.push_back({ports[i].name, *tensor});
    } else if (const auto* items = std::get_if<Sequence>(&data[i])) {
      for (int k = 0; const Tensor& item : *items) {
        tensors.push_back({fmt::format("{}/{}", ports[i].name, k++), item});
      }
    }
  }
  return tensors;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at(values.size() / 2) + values.at((values.size() - 1) / 2)) / 2;
}

std::string outputs_json(const std::vector<NamedTensor>& outputs) {
  return array_of(outputs, [](const NamedTensor& output) {
    return fmt::format(R"({{"name":{},"dimensions":"{}","values":[{}]}})", dump(output.name),
                       dimensions_of(output.tensor), values_of(output.tensor, ","));
  });
}

std::string times_json(const std::vector<Run>& runs) {
  return array_of(runs, [](const Run& run) {
    std::string text = "{";
    const auto add = [&](std::string_view name, std::string_view length, const Span& span) {
      text +=
          fmt::format(R"("start{0}Ms":{1:.6f},"end{0}Ms":{2:.6f},)", name, span.start, span.end);
      if (!length.empty()) text += fmt::format(R"("{}Ms":{:.6f},)", length, span.length());
    };
    add("Enq", "", run.enqueue);
    add("H2d", "h2d", run.copy_in);
    add("Compute", "compute", run.compute);
    add("D2h", "d2h", run.copy_out);
    // Release 7 had other names for the copies.
    add("In", "in", run.copy_in);
    add("Out", "out", run.copy_out);
    return text + fmt::format(R"("latencyMs":{:.6f},"endToEndMs":{:.6f}}})", run.latency(),
                              run.copy_out.end - run.copy_in.start);
  });
}

std::string profile_json(const std::vector<Layer>& layers) {
  const size_t count = layers.empty() ? 0 : layers.front().milliseconds.size();
  double total = 0;
  for (const Layer& layer : layers) total += sum_of(layer.milliseconds);
  std::vector<OrderedJson> rows;
  rows.push_back(OrderedJson::object({{"count", count}}));
  for (const Layer& layer : layers) {
    const double time = sum_of(layer.milliseconds);
    rows.push_back({{"name", layer.name},
                    {"timeMs", time},
                    {"averageMs", time / static_cast<double>(count)},
                    {"medianMs", median_of(layer.milliseconds)},
                    {"percentage", total > 0 ? 100 * time / total : 0}});
  }
  return array_of(rows, dump);
}

std::string layers_json(const engine::Engine& engine, bool detailed) {
  OrderedJson layers = OrderedJson::array();
  for (const auto& [name, step, milliseconds] : layers_of(engine.executable().steps())) {
    layers.push_back(!detailed ? OrderedJson(name)
                               : OrderedJson{{"Name", name},
                                             {"LayerType", step.work},
                                             {"TacticName", step.tactic},
                                             {"Precision", step.precision},
                                             {"Result", step.result}});
  }
  OrderedJson bindings = OrderedJson::array();
  for (const engine::Port& port : engine.signature().inputs()) bindings.push_back(port.name);
  for (const engine::Port& port : engine.signature().outputs()) bindings.push_back(port.name);
  return dump({{"Layers", layers}, {"Bindings", bindings}}) + "\n";
}

}  // namespace conrod::tools::tensorrt
