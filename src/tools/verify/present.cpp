// A verification as text and as JSON. docs/accuracy.md lists the JSON's fields.
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/pins.h"
#include "tools/verify/verify.h"

namespace conrod::tools {
namespace {

using Json = nlohmann::ordered_json;

std::string line_for(const OutputCheck& output, size_t name_width, size_t type_width) {
  std::string line =
      fmt::format("{:{}}  {:{}}  {:7}  error {:.2g}", printable(output.name), name_width,
                  output.type, type_width, output.ok ? "ok" : "differs", output.error);
  if (const auto& agreement = output.agreement)
    line += fmt::format(", {} agreement {} of {}",
                        agreement->kind == "detections" ? "detection" : agreement->kind,
                        agreement->agreed, agreement->total);
  if (!output.mismatch.empty()) line += ": " + output.mismatch;
  return line + "\n";
}

/// JSON has no infinity.
Json number(double value) { return std::isfinite(value) ? Json(value) : Json(); }

Json json_of(const OutputCheck& output) {
  Json json = {{"name", output.name},
               {"type", output.type},
               {"ok", output.ok},
               {"error", number(output.error)},
               {"agreement", nullptr}};
  if (const auto& agreement = output.agreement)
    json["agreement"] = {
        {"kind", agreement->kind}, {"agreed", agreement->agreed}, {"total", agreement->total}};
  return json;
}

}  // namespace

std::string to_string(Fault::Cause cause) {
  switch (cause) {
    case Fault::Cause::Overflow: return "overflow";
    case Fault::Cause::LostPrecision: return "lost precision";
    case Fault::Cause::WrongKernel: return "wrong kernel";
    case Fault::Cause::WrongRewrite: return "wrong rewrite";
    case Fault::Cause::WrongSchedule: return "wrong schedule";
    case Fault::Cause::Random: return "random numbers";
    case Fault::Cause::NotFinite: return "not finite";
    default: return "model differs";
  }
}

std::string as_text(const Verification& verification) {
  size_t name_width = 1;
  size_t type_width = 1;
  for (const OutputCheck& output : verification.outputs) {
    name_width = std::max(name_width, printable(output.name).size());
    type_width = std::max(type_width, output.type.size());
  }
  std::string text;
  for (const auto& [node, error] : verification.nodes)
    text += fmt::format("{:8.2g}  {}\n", error, node);
  for (const OutputCheck& output : verification.outputs)
    text += line_for(output, name_width, type_width);
  const bool many = verification.samples > 1;
  text += fmt::format(
      "{} {} of {} on {} sample{}{}\n", verification.ok ? "within" : "NOT within",
      verification.tolerance, verification.standard, verification.samples, many ? "s" : "",
      many && !verification.ok ? "; the worst is " + verification.worst_sample : "");
  for (const std::string& warning : verification.warnings) text += "warning: " + warning + "\n";
  if (const std::optional<Fault>& fault = verification.fault) {
    text += fmt::format("{}{}\n  {}\n  {}\n", fault->cause,
                        fault->node ? fmt::format(", first at {}", *fault->node) : "",
                        fault->detail, fault->remedy);
  }
  return text;
}

std::string as_json(const Verification& verification) {
  Json json = {{"ok", verification.ok},
               {"tolerance", verification.tolerance},
               {"precision", verification.precision},
               {"samples", verification.samples},
               {"outputs", Json::array()},
               {"warnings", verification.warnings},
               {"fault", nullptr},
               {"nodes", Json::array()}};
  for (const OutputCheck& output : verification.outputs) json["outputs"].push_back(json_of(output));
  if (const std::optional<Fault>& fault = verification.fault) {
    json["fault"] = {{"cause", to_string(fault->cause)},
                     {"node", fault->node ? Json(engine::label_of(*fault->node)) : Json()},
                     {"detail", fault->detail},
                     {"remedy", fault->remedy}};
  }
  for (const auto& [node, error] : verification.nodes)
    json["nodes"].push_back({{"node", engine::label_of(node)}, {"error", number(error)}});
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace conrod::tools
