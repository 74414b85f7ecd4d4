#include "tools/rewrite/edit.h"

#include <charconv>

#include "base/error.h"
#include "base/system.h"
#include "lower/analysis.h"
#include "tools/rewrite/branches.h"
#include "tools/rewrite/declare.h"
#include "tools/rewrite/input_shapes.h"
#include "tools/rewrite/interface.h"

namespace conrod::tools {
namespace {

/// Operators that Conrod lacks may be another runtime's own, so they only get a remark.
void check_result(Rewritten& result, const lower::Analysis& analysis) {
  for (const lower::Problem& problem : analysis.problems) {
    const std::string place = problem.node != nullptr ? to_string(problem.source) + ": " : "";
    CONROD_CHECK(problem.kind != lower::Problem::Kind::Invalid,
                 "the edited model would not be valid, so nothing is written\n  {}{}\n{}  {}",
                 place, problem.cause,
                 problem.inputs.empty() ? "" : "  inputs: " + problem.inputs + "\n",
                 problem.remedy);
    if (problem.kind == lower::Problem::Kind::NoSuchOperator) {
      result.remarks.push_back(place + "no such operator, so what follows it is unchecked");
    }
  }
}

std::string list_ports(const char* role, const std::vector<onnx::ValueInfo>& ports) {
  return role + join(ports, ", ", [](const onnx::ValueInfo& port) {
           return fmt::format("{} {}", in_quotes(port.name), port.type);
         });
}

onnx::Dimension parse_dimension(const std::string& item, std::string_view whole) {
  if (item == "?" || item == "-1") return {};
  const bool is_number = item.find_first_not_of("-+.0123456789") != 0;
  if (!is_number) return {.name = item};
  int64_t size = -1;
  const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), size);
  CONROD_CHECK(
      error == std::errc() && end == item.data() + item.size() && size >= 0,
      "{} is not a shape\n  give a size, a name or ? for each axis, as in 1x3xHxW, or with "
      "commas if a name has an x",
      in_quotes(whole));
  return {.size = size};
}

}  // namespace

Rewritten edit(onnx::Model model, const Edits& edits, const engine::Placement& placement) {
  const double start = now();
  Rewritten result(std::move(model));
  onnx::Model& edited = result.model;
  result.weights = edits.weights.value_or(result.weights);
  cut(edited, edits.inputs, edits.outputs, edits.exposed);
  rewrite::change_input_shapes(result, edits.input_shapes, placement);
  for (const auto& [name, dtype] : edits.input_types) retype_input(edited, name, dtype);
  for (const auto& [name, dtype] : edits.output_types) retype_output(edited, name, dtype);
  rename_tensors(edited, edits.new_names);
  onnx::prune(edited.graph);

  const lower::Analysis analysis = lower::analyse(std::make_shared<const onnx::Model>(edited));
  check_result(result, analysis);
  const bool is_stale = !edits.input_shapes.empty();
  if (is_stale) rewrite::inline_decided_branches(result, analysis);
  rewrite::tell_nodes_apart(edited.graph);
  rewrite::drop_misdeclarations(edited.graph, analysis.facts.tensors);
  rewrite::declare_outputs(edited.graph, analysis.facts.tensors, is_stale);
  if (is_stale) rewrite::declare_inner(edited.graph, analysis.facts.tensors, true);
  result.remarks.push_back(list_ports("inputs: ", analysis.lowered.inputs));
  result.remarks.push_back(list_ports("outputs: ", edited.graph.outputs));
  result.seconds = now() - start;
  return result;
}

std::vector<std::string> split_list(std::string_view text, char separator) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::vector<std::string> items;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    std::string& item = items.emplace_back(text.substr(start, end - start));
    item.erase(item.find_last_not_of(kSpaces) + 1);
    item.erase(0, item.find_first_not_of(kSpaces));
    start = end + 1;
  }
  return items;
}

Dimensions parse_dimensions(std::string_view text) {
  Dimensions shape;
  if (text.empty()) return shape;
  const bool has_commas = text.find(',') != std::string_view::npos;
  std::vector<std::string> items = split_list(text, has_commas ? ',' : 'x');
  // A single name that has an x needs a comma after it.
  if (has_commas && items.back().empty()) items.pop_back();
  for (const std::string& item : items) shape.push_back(parse_dimension(item, text));
  return shape;
}

DType parse_dtype(std::string_view text) {
  const std::optional<DType> dtype = dtype_named(text);
  CONROD_CHECK(dtype, "{} is not a type\n  give numpy's name for one, such as float32 or uint8",
               in_quotes(text));
  return *dtype;
}

onnx::Weights parse_weights(std::string_view text) {
  CONROD_CHECK(text == "inside" || text == "external",
               "{} is no place for weights\n  choose inside or external", in_quotes(text));
  return text == "inside" ? onnx::Weights::Inside : onnx::Weights::External;
}

}  // namespace conrod::tools
