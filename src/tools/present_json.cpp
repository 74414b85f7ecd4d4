#include "tools/present_json.h"

#include "tools/present.h"

namespace conrod::tools {
namespace {

Json entries_json(const std::vector<Outline::Entry>& entries) {
  Json list = Json::array();
  for (const auto& [name, type] : entries) list.push_back({{"name", name}, {"type", type}});
  return list;
}

Json placement_json(const engine::Engine& engine) {
  return {{"device", to_string(engine.backend().device())},
          {"device_name", engine.backend().description()},
          {"precision", engine.precision()},
          {"requested_precision", engine.choices().precision}};
}

Json steps_json(const std::vector<plan::StepReport>& steps, bool timed) {
  Json list = Json::array();
  for (const plan::StepReport& step : steps) {
    Json nodes = Json::array();
    for (const auto& source : step.origins) nodes.push_back(source_json(*source));
    list.push_back({{"work", step.work},
                    {"tactic", step.tactic},
                    {"result", step.result},
                    {"precision", step.precision},
                    {"layout", step.layout},
                    {"depth", step.depth},
                    {"nodes", nodes}});
    if (!timed) continue;
    list.back().update({{"ms", step.seconds * 1e3},
                        {"calls", step.calls},
                        {"operations", step.cost.operations},
                        {"bytes", step.cost.bytes},
                        {"live_bytes", step.live_bytes},
                        {"arena_bytes", step.arena_bytes}});
  }
  return list;
}

}  // namespace

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

Json source_json(const ir::Source& source) {
  return {{"name", source.name}, {"op_type", source.op_type}, {"number", source.number}};
}

Json outline_json(const Outline& outline) {
  return {{"inputs", entries_json(outline.inputs)},
          {"outputs", entries_json(outline.outputs)},
          {"preprocessing", outline.preprocessing},
          {"producer", outline.producer},
          {"opsets", outline.opsets},
          {"nodes", outline.nodes},
          {"operators", outline.operators},
          {"weight_bytes", outline.weight_bytes}};
}

Json pins_json(const engine::Engine& engine) {
  Json list = Json::array();
  for (const engine::Pin& pin : engine.choices().pins) {
    list.push_back(
        {{"pattern", pin.pattern}, {"precision", pin.precision}, {"reason", pin.reason}});
  }
  return list;
}

std::string as_json(const engine::Engine& engine) {
  Json json = outline_json(outline(engine.model(), &engine.signature()));
  json.update(placement_json(engine));
  json["shapes"] = engine.choices().shapes;
  json["pins"] = pins_json(engine);
  json["steps"] = steps_json(engine.executable().steps(), /*timed=*/false);
  return dump(json);
}

Json benchmark_json(const engine::Engine& engine, const Benchmark& benchmark) {
  std::vector<Outline::Entry> inputs;
  for (const engine::Port& port : engine.signature().inputs()) {
    inputs.push_back({port.name, type_of(benchmark.inputs[inputs.size()])});
  }
  const auto at = [&](int percent) { return benchmark.percentile(percent) * 1e3; };
  Json json = placement_json(engine);
  json["inputs"] = entries_json(inputs);
  json["runs"] = benchmark.latencies.size();
  json["latency_ms"] = {{"min", at(0)},  {"p50", at(50)},  {"p90", at(90)},
                        {"p99", at(99)}, {"max", at(100)}, {"mean", benchmark.mean() * 1e3}};
  json["runs_per_second"] = benchmark.runs_per_second();
  json["samples_per_second"] = benchmark.samples_per_second();
  json["peak_host_bytes"] = benchmark.peak_host_bytes;
  if (benchmark.peak_device_bytes) json["peak_device_bytes"] = *benchmark.peak_device_bytes;
  if (benchmark.profile) json["profile"] = steps_json(*benchmark.profile, /*timed=*/true);
  return json;
}

std::string as_json(const engine::Engine& engine, const Benchmark& benchmark) {
  return dump(benchmark_json(engine, benchmark));
}

}  // namespace conrod::tools
