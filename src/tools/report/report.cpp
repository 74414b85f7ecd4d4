#include "tools/report/report.h"

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/version.h"
#include "tools/listing.h"
#include "tools/output_name.h"
#include "tools/present_json.h"
#include "tools/report/ceilings.h"
#include "tools/report/page.h"
#include "tools/verify/verify.h"

namespace conrod::tools {
namespace {

/// Each tensor once, since the nodes that read it only give its number.
class TensorTable {
 public:
  Json numbers(const Block& block, const std::vector<std::string>& names) {
    Json list = Json::array();
    for (const std::string& name : names) {
      if (!name.empty()) list.push_back(number(block, name));
    }
    return list;
  }

  Json rows = Json::array();

 private:
  size_t number(const Block& block, const std::string& name) {
    const Definition* definition = block.definition(name);
    const Block& home = definition != nullptr ? *definition->block : block;
    const auto [entry, is_new] = numbers_.try_emplace({home.index, name}, rows.size());
    if (!is_new) return entry->second;
    Json row = {{"name", name}, {"type", block.type_text(name)}};
    if (const std::string values = few_values(block, name); !values.empty()) row["values"] = values;
    if (definition != nullptr && definition->is_literal()) row["literal"] = true;
    rows.push_back(std::move(row));
    return entry->second;
  }

  std::map<std::pair<int, std::string>, size_t> numbers_;
};

Json number_of(const Site* site) { return site != nullptr ? Json(site->index) : Json(); }

Json graph_json(const Survey& survey) {
  TensorTable tensors;
  Json blocks = Json::array();
  for (const Block& block : survey.blocks()) {
    blocks.push_back({{"owner", number_of(block.owner)},
                      {"attribute", block.attribute},
                      {"inputs", tensors.numbers(block, block.inputs)},
                      {"outputs", tensors.numbers(block, block.outputs)}});
  }
  Json nodes = Json::array();
  for (const Site& site : survey.sites()) {
    Json node = source_json(site.source);
    node["block"] = site.block->index;
    node["inputs"] = tensors.numbers(*site.block, site.node->inputs);
    node["outputs"] = tensors.numbers(*site.block, site.node->outputs);
    node["attributes"] = attribute_texts(*site.node);
    nodes.push_back(std::move(node));
  }
  return {{"blocks", blocks}, {"nodes", nodes}, {"tensors", tensors.rows}};
}

Json site_numbers(const Survey& survey, const ir::Origins& origins) {
  Json list = Json::array();
  for (const auto& source : origins) {
    if (const Site* site = survey.find(*source)) list.push_back(site->index);
  }
  return list;
}

Json model_json(const Survey& survey, const ReportOptions& options) {
  const Check checked = check(survey, options.target);
  Json found = check_json(checked);
  for (size_t i = 0; const Finding& finding : checked.findings) {
    found["findings"][i++]["site"] = number_of(survey.find(finding.path));
  }
  const std::string file = options.subject.substr(options.subject.rfind('/') + 1);
  const std::string& graph = survey.model().graph.name;
  return {{"title", !file.empty()    ? file
                    : !graph.empty() ? graph
                                     : "model"},
          {"version", version()},
          {"check", std::move(found)},
          {"graph", graph_json(survey)}};
}

Json run_json(const Survey& survey, const engine::Engine& engine, const Data& inputs,
              double seconds) {
  const Benchmark measured = benchmark(engine, inputs, seconds, /*profile=*/true);
  Json json = benchmark_json(engine, measured);
  for (size_t i = 0; const plan::StepReport& step : *measured.profile) {
    json["profile"][i++]["nodes"] = site_numbers(survey, step.origins);
  }
  json["pins"] = pins_json(engine);
  const Ceilings ceilings = measure_ceilings(engine, *measured.profile);
  json["peak_operations_per_second"] = ceilings.operations_per_second;
  if (const auto rate = ceilings.int8_operations_per_second)
    json["peak_int8_operations_per_second"] = *rate;
  json["peak_bytes_per_second"] = ceilings.bytes_per_second;
  return json;
}

Json verification_json(const Survey& survey, const engine::Engine& engine, const Data& inputs) {
  Verification found = verify(engine, SampleSet::of(inputs), {.node_errors = true});
  Json errors = Json::array();
  for (const auto& [node, error] : std::exchange(found.nodes, {})) {
    if (const Site* site = survey.find(node))
      errors.push_back({{"site", site->index}, {"error", error}});
  }
  Json outputs = Json::array();
  for (const OutputCheck& output : found.outputs) {
    const std::optional<Agreement>& agreement = output.agreement;
    outputs.push_back({{"name", output.name},
                       {"type", output.type},
                       {"ok", output.ok},
                       {"error", output.error},
                       {"remark", agreement ? fmt::format("{}: {} of {} agree", agreement->kind,
                                                          agreement->agreed, agreement->total)
                                            : output.mismatch}});
  }
  Json json = {
      {"ok", found.ok}, {"tolerance", found.tolerance}, {"outputs", outputs}, {"nodes", errors}};
  if (const std::optional<Fault>& fault = found.fault) {
    const Site* site = fault->node ? survey.find(*fault->node) : nullptr;
    json["fault"] = {{"kind", "error"},
                     {"message", fmt::format("{}: {}", fault->cause, fault->detail)},
                     {"remedy", fault->remedy},
                     {"site", number_of(site)}};
  }
  return json;
}

/// With no '<' in it, the data can neither end its script element nor start a comment.
std::string as_script(const Json& data) {
  std::string text;
  for (const char letter : dump(data, /*indent=*/-1)) {
    text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return text;
}

void write_page(const std::string& path, const Json& data) {
  const std::string_view page = empty_page();
  const size_t place = page.find(kPlaceOfData);
  AtomicFile file(path);
  file.write(page.substr(0, place));
  file.write(as_script(data));
  file.write(page.substr(place + kPlaceOfData.size()));
  file.commit();
}

}  // namespace

void ReportOptions::check() const {
  CONROD_CHECK(seconds > 0, "cannot time runs for {} seconds\n  give more than 0", seconds);
  CONROD_CHECK(!is_same_file(subject, path), "the report would overwrite {}\n  name another file",
               in_quotes(subject));
  check_output_name(path, "an HTML page", {".html", ".htm"}, "<!doctype html>");
}

void write_report(const engine::Engine& engine, const Data& inputs, const ReportOptions& options) {
  engine.signature().check(inputs);
  const Survey survey(engine.model());
  Json data = model_json(survey, options);
  data["run"] = run_json(survey, engine, inputs, options.seconds);
  data["run"]["made_up"] = options.inputs_are_made_up;
  data["verify"] = verification_json(survey, engine, inputs);
  write_page(options.path, data);
}

bool write_report_if_faulty(const Survey& survey, const ReportOptions& options) {
  if (survey.analysis().builds()) return false;
  note("the model does not build, so the report shows only its graph and its problems");
  write_page(options.path, model_json(survey, options));
  return true;
}

}  // namespace conrod::tools
