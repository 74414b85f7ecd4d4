#include <algorithm>

#include "reference/evaluate.h"
#include "tools/present.h"

namespace conrod::tools {
namespace {

using Row = std::vector<std::string>;

/// `alignments` holds '<' or '>' for each column.
std::string table(const std::vector<Row>& rows, std::string_view alignments) {
  std::vector<size_t> widths(alignments.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text += (alignments[i] == '>' ? padding + row[i] : row[i] + padding) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string milliseconds(double seconds) { return fmt::format("{:.3f} ms", seconds * 1e3); }

Row step_row(const plan::StepReport& step) {
  return {std::string(step.depth * size_t{2}, ' ') + printable(step.work),
          step.tactic,
          step.precision,
          step.layout,
          printable(step.result),
          source_names(step)};
}

std::string plan_table(const std::vector<plan::StepReport>& steps) {
  std::vector<Row> rows = {{"work", "tactic", "precision", "layout", "result", "ONNX nodes"}};
  for (const plan::StepReport& step : steps) rows.push_back(step_row(step));
  return table(rows, "<<<<<<");
}

std::string profile_table(const std::vector<plan::StepReport>& steps) {
  double total = 0;
  for (const plan::StepReport& step : steps) total += step.seconds;
  std::vector<Row> rows = {
      {"time", "share", "work", "tactic", "precision", "layout", "result", "ONNX nodes"}};
  for (const plan::StepReport& step : steps) {
    Row& row = rows.emplace_back(step_row(step));
    const double share = total > 0 ? 100 * step.seconds / total : 0;
    row.insert(row.begin(), {milliseconds(step.seconds), fmt::format("{:.1f}%", share)});
  }
  rows.push_back({milliseconds(total), "", "in all, each timed alone"});
  return table(rows, ">><<<<<<");
}

std::vector<Row> outline_rows(const Outline& outline) {
  std::vector<Row> rows;
  for (const auto& [name, type] : outline.inputs) {
    rows.push_back({"input", in_quotes(name) + " " + type});
  }
  for (const auto& [name, steps] : outline.preprocessing) {
    rows.push_back({"preprocess", in_quotes(name) + " " + printable(steps)});
  }
  for (const auto& [name, type] : outline.outputs) {
    rows.push_back({"output", in_quotes(name) + " " + type});
  }
  if (!outline.producer.empty()) rows.push_back({"producer", printable(outline.producer)});
  rows.push_back({"opsets", join(outline.opsets, ", ", [](const auto& opset) {
                    const auto& [domain, version] = opset;
                    return fmt::format("{} {}", domain.empty() ? "ai.onnx" : printable(domain),
                                       version);
                  })});
  rows.push_back({"weights", human_bytes(outline.weight_bytes)});
  const std::string operators = join(outline.operators, ", ", [](const auto& entry) {
    return fmt::format("{} {}", entry.second, printable(entry.first));
  });
  rows.push_back({"nodes", fmt::format("{}: {}", outline.nodes, operators)});
  return rows;
}

std::vector<Row> placement_rows(const engine::Engine& engine) {
  const plan::Backend& backend = engine.backend();
  std::string precision = engine.precision();
  if (precision != engine.choices().precision) {
    precision += fmt::format(" ({} was asked for)", engine.choices().precision);
  }
  return {{"device", fmt::format("{} ({})", backend.device(), backend.description())},
          {"precision", precision}};
}

template <class T>
std::string listed(const Tensor& tensor, fmt::format_string<const T&> format) {
  return join(reference::convert(tensor, dtype_of<T>()).template values<T>(), " ",
              [&](const T& value) { return fmt::format(format, value); });
}

std::string first_values(const Tensor& tensor) {
  constexpr int64_t kMostShown = 10;
  const DType dtype = tensor.dtype();
  const Tensor head(dtype, {std::min(tensor.count(), kMostShown)}, tensor.data(), tensor.owner());
  const std::string more = tensor.count() > kMostShown ? " ..." : "";
  if (dtype == DType::String) return join(head.values<std::string>(), " ", in_quotes) + more;
  if (dtype == DType::Bool) return join(head.values<bool>(), " ") + more;
  if (is_float(dtype)) return listed<double>(head, "{:.6g}") + more;
  if (is_unsigned(dtype)) return listed<uint64_t>(head, "{}") + more;
  return is_integer(dtype) ? listed<int64_t>(head, "{}") + more : "";
}

}  // namespace

std::string source_names(const plan::StepReport& step) {
  return join(step.origins, ", ", [](const auto& source) {
    return printable(source->name.empty() ? fmt::format("{} #{}", source->op_type, source->number)
                                          : source->name);
  });
}

std::string as_text(const Outline& outline) { return table(outline_rows(outline), "<<"); }

std::string as_text(const engine::Engine& engine) {
  std::vector<Row> rows = outline_rows(outline(engine.model(), &engine.signature()));
  std::ranges::move(placement_rows(engine), std::back_inserter(rows));
  for (const engine::Shapes& shapes : engine.choices().shapes) {
    rows.push_back({"tuned for", join(shapes, " ", [](const auto& entry) {
                      return printable(entry.first) + "=" + join(entry.second, "x");
                    })});
  }
  for (const engine::Pin& pin : engine.choices().pins) {
    const std::string reason = pin.reason.empty() ? "" : ": " + printable(pin.reason);
    rows.push_back({"pinned", fmt::format("{} to {}{}", in_quotes(pin.pattern),
                                          printable(pin.precision), reason)});
  }
  return table(rows, "<<") + "\n" + plan_table(engine.executable().steps());
}

std::string as_text(const engine::Engine& engine, const Benchmark& benchmark) {
  const auto at = [&](int percent) { return milliseconds(benchmark.percentile(percent)); };
  std::string memory = human_bytes(benchmark.peak_host_bytes) + " on the host";
  if (const auto bytes = benchmark.peak_device_bytes) {
    memory += fmt::format(", {} on the GPU", human_bytes(*bytes));
  }
  std::vector<Row> rows = placement_rows(engine);
  rows.push_back({"inputs", list_types(engine.signature().inputs(), benchmark.inputs)});
  rows.push_back(
      {"latency", fmt::format("min {}, p50 {}, p90 {}, p99 {}, max {}, over {} runs", at(0), at(50),
                              at(90), at(99), at(100), benchmark.latencies.size())});
  rows.push_back(
      {"throughput", fmt::format("{:.2f} runs/s, {:.2f} samples/s", benchmark.runs_per_second(),
                                 benchmark.samples_per_second())});
  rows.push_back({"peak memory", memory});
  return table(rows, "<<") + (benchmark.profile ? "\n" + profile_table(*benchmark.profile) : "");
}

std::string preview(const std::vector<engine::Port>& ports, const Data& outputs) {
  std::vector<Row> rows;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&outputs[i]);
    rows.push_back({printable(ports[i].name), type_of(outputs[i]),
                    tensor != nullptr ? first_values(*tensor) : ""});
  }
  return table(rows, "<<<");
}

std::string list_types(const std::vector<engine::Port>& ports, const Data& data) {
  size_t i = 0;
  return join(ports, ", ", [&](const engine::Port& port) {
    return in_quotes(port.name) + " " + type_of(data[i++]);
  });
}

std::string type_of(const Datum& datum) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) return to_string(*tensor);
  const auto* sequence = std::get_if<Sequence>(&datum);
  return sequence != nullptr ? fmt::format("a sequence of {}", sequence->size()) : "none";
}

}  // namespace conrod::tools
