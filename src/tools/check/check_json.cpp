#include "tools/listing.h"
#include "tools/present_json.h"

namespace conrod::tools {
namespace {

Json finding_json(const Finding& finding) {
  Json inside = Json::array();
  for (const ir::Source& source : finding.path) inside.push_back(source_json(source));
  Json node;
  if (!inside.empty()) {
    node = inside.back();
    inside.erase(inside.size() - 1);
  }
  return {{"kind", to_string(finding.kind)},
          {"node", node},
          {"inside", inside},
          {"message", finding.message},
          {"remedy", finding.remedy}};
}

Json tensors_json(const Block& block, const std::vector<std::string>& names) {
  Json list = Json::array();
  for (const std::string& name : names) {
    list.push_back({{"name", name}, {"type", block.type_text(name)}});
  }
  return list;
}

Json nodes_json(const Block& block) {
  Json list = Json::array();
  for (const Site* site : block.sites) {
    Json node = source_json(site->source);
    node["inputs"] = tensors_json(block, site->node->inputs);
    node["outputs"] = tensors_json(block, site->node->outputs);
    node["attributes"] = attribute_texts(*site->node);
    for (const Block* inner : site->inner) {
      node["subgraphs"][inner->attribute.empty() ? "function" : inner->attribute] = {
          {"inputs", tensors_json(*inner, inner->inputs)},
          {"outputs", tensors_json(*inner, inner->outputs)},
          {"graph", nodes_json(*inner)}};
    }
    list.push_back(std::move(node));
  }
  return list;
}

}  // namespace

Json check_json(const Check& check) {
  Json json = outline_json(check.outline);
  json["ok"] = check.passes();
  json["target"] = check.target ? Json(name_of(*check.target)) : Json();
  json["verdict"] = check.verdict();
  Json& findings = json["findings"] = Json::array();
  for (const Finding& finding : check.findings) findings.push_back(finding_json(finding));
  return json;
}

std::string as_json(const Check& check) { return dump(check_json(check)); }

std::string as_json(const Survey& survey) {
  Json json = outline_json(outline(survey));
  json["graph"] = nodes_json(survey.top());
  return dump(json);
}

}  // namespace conrod::tools
