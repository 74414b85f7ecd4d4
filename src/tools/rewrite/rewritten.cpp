#include "tools/rewrite/rewritten.h"

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "onnx/editing.h"
#include "tools/output_name.h"

namespace conrod::tools {
namespace {

std::string count_table(const Census& before, const Census& after) {
  std::map<std::string, std::pair<int64_t, int64_t>> rows;
  for (const auto& [op_type, count] : before) rows[printable(op_type)].first = count;
  for (const auto& [op_type, count] : after) rows[printable(op_type)].second = count;
  std::erase_if(rows, [](const auto& row) { return row.second.first == row.second.second; });
  size_t width = 0;
  for (const auto& [op_type, counts] : rows) width = std::max(width, op_type.size());
  std::string text = fmt::format("nodes: {} -> {}\n", total(before), total(after));
  for (const auto& [op_type, counts] : rows) {
    text += fmt::format("  {:{}} {:5} -> {}\n", op_type, width, counts.first, counts.second);
  }
  return text;
}

}  // namespace

Census census_of(const onnx::Graph& graph) {
  Census census;
  onnx::for_each_node(graph, [&](const onnx::Node& node) { ++census[node.op_type]; });
  return census;
}

int64_t total(const Census& census) {
  int64_t sum = 0;
  for (const auto& [op_type, count] : census) sum += count;
  return sum;
}

Rewritten::Rewritten(onnx::Model original)
    : model(std::move(original)),
      weights(model.files.weights.empty() ? onnx::Weights::Automatic : onnx::Weights::External),
      before(census_of(model.graph)) {
  model.files = {};
}

std::string as_text(const Rewritten& rewritten) {
  std::string text = count_table(rewritten.before, census_of(rewritten.model.graph));
  for (const std::string& remark : rewritten.remarks) text += remark + "\n";
  if (rewritten.error) text += fmt::format("largest relative error: {:.2g}\n", *rewritten.error);
  if (const auto& latencies = rewritten.latencies) {
    text += fmt::format("time of a run: {:.3f} ms -> {:.3f} ms\n", latencies->first * 1e3,
                        latencies->second * 1e3);
  }
  if (!rewritten.remaining.empty())
    text += "\nwhat remains:\n" + as_text(rewritten.remaining) + "\n";
  return text;
}

std::vector<std::string> weight_files(const onnx::Model& model) {
  std::vector<std::string> locations;
  for (const auto& [location, weights] : model.files.weights) locations.push_back(location);
  return locations;
}

void check_destination(const std::string& output, const std::string& source,
                       const std::vector<std::string>& weight_files) {
  std::vector<std::string> originals = {source};
  for (const std::string& location : weight_files) {
    originals.push_back(source.substr(0, source.rfind('/') + 1) + location);
  }
  for (const std::string& original : originals) {
    CONROD_CHECK(
        !is_same_file(original, output) && !is_same_file(original, onnx::weights_path(output)),
        "the output would overwrite {}\n  name another file", in_quotes(original));
  }
  check_output_name(output, "an ONNX model", {".onnx", ".pb"});
}

std::string write(const Rewritten& rewritten, const std::string& path) {
  progress("writing the model", 0, 0);
  const bool has_weights_file = onnx::write_model(rewritten.model, path, rewritten.weights);
  return fmt::format("wrote {}{}\n", printable(path),
                     has_weights_file ? " and " + printable(onnx::weights_path(path)) : "");
}

}  // namespace conrod::tools
