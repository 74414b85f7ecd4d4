// conrod._native.rewriting
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "engine/backends.h"
#include "part.h"
#include "tools/rewrite/edit.h"
#include "tools/rewrite/simplify.h"

namespace conrod::python {
namespace {

using namespace nb::literals;
using Texts = std::map<std::string, std::string>;
using Strings = std::vector<std::string>;

/// Remembers the model's files, so that saving cannot harm them.
struct Result {
  tools::Rewritten rewritten;
  std::string source;
  Strings weight_files;

  void save(const std::string& path) const {
    tools::check_destination(path, source, weight_files);
    tools::write(rewritten, path);
  }
};

Result rewrite(const nb::bytes& source, bool is_path, const std::optional<nb::bytes>& output,
               FunctionRef<tools::Rewritten(const onnx::Model&)> change) {
  const std::string_view content = view_of(source);
  const std::optional path = output ? std::optional<std::string>(view_of(*output)) : std::nullopt;
  return result_without_gil([&] {
    const onnx::Model model = model_from(content, is_path);
    const std::string file(is_path ? content : "");
    const Strings weight_files = tools::weight_files(model);
    if (path) tools::check_destination(*path, file, weight_files);
    Result result{change(model), file, weight_files};
    if (path) result.save(*path);
    return result;
  });
}

Result simplify(const nb::bytes& source, bool is_path, const std::optional<nb::bytes>& output,
                const std::optional<std::string>& target, bool bench,
                const std::optional<std::map<std::string, Datum>>& inputs,
                const std::vector<engine::Shapes>& shapes, const std::string& precision,
                const std::string& device, std::optional<int> threads) {
  engine::check_precision(precision);
  tools::Simplification how{.shapes = shapes, .placement = {device, threads}};
  if (target) how.target = tools::parse_target(*target);
  if (inputs) {
    how.inputs = [&](const engine::Signature& signature) {
      Data data(signature.inputs().size());
      for (const auto& [name, datum] : *inputs) data[signature.input_index(name)] = datum;
      return data;
    };
  }
  if (bench) {
    how.tune_for_timing = [&](engine::Imported imported, const engine::Shapes& tuned) {
      return engine::Engine(std::move(imported), {precision, {tuned}}, how.placement);
    };
  }
  return rewrite(source, is_path, output,
                 [&](const onnx::Model& model) { return tools::simplify(model, how); });
}

template <class Parse>
auto parsed(const Texts& texts, Parse parse) {
  std::map<std::string, decltype(parse(""))> values;
  for (const auto& [name, text] : texts) values[name] = parse(text);
  return values;
}

Result edit(const nb::bytes& source, bool is_path, const std::optional<nb::bytes>& output,
            const Texts& input_types, const Texts& output_types, const Texts& input_shapes,
            const Strings& inputs, const Strings& outputs, const Strings& exposed,
            const Texts& new_names, const std::optional<std::string>& weights,
            const std::string& device, std::optional<int> threads) {
  engine::parse_device(device);
  tools::Edits edits{.inputs = inputs,
                     .outputs = outputs,
                     .exposed = exposed,
                     .input_shapes = parsed(input_shapes, tools::parse_dimensions),
                     .input_types = parsed(input_types, tools::parse_dtype),
                     .output_types = parsed(output_types, tools::parse_dtype),
                     .new_names = new_names};
  if (weights) edits.weights = tools::parse_weights(*weights);
  return rewrite(source, is_path, output, [&](const onnx::Model& model) {
    return tools::edit(model, edits, {device, threads});
  });
}

nb::list remaining(const Result& result) {
  nb::list findings;
  for (const tools::Finding& finding : result.rewritten.remaining) {
    nb::list path;
    for (const ir::Source& node : finding.path) {
      path.append(nb::make_tuple(decode(node.name), decode(node.op_type)));
    }
    findings.append(nb::make_tuple(to_string(finding.kind), path, finding.message, finding.remedy));
  }
  return findings;
}

void define_rewriting(nb::module_& module) {
  nb::class_<Result>(module, "Result")
      .def("nodes",
           [](const Result& self) {
             return std::pair(tools::total(self.rewritten.before),
                              tools::total(tools::census_of(self.rewritten.model.graph)));
           })
      .def("error", [](const Result& self) { return self.rewritten.error; })
      .def("seconds", [](const Result& self) { return self.rewritten.seconds; })
      .def("latencies", [](const Result& self) { return self.rewritten.latencies; })
      .def("remaining", remaining)
      .def("text", [](const Result& self) { return tools::as_text(self.rewritten); })
      .def("content",
           [](const Result& self) {
             const Bytes content =
                 result_without_gil([&] { return onnx::serialise(self.rewritten.model); });
             return nb::bytes(content.data(), content.size());
           })
      .def("save", [](const Result& self, const nb::bytes& path) {
        const std::string name(view_of(path));
        without_gil([&] { self.save(name); });
      });
  module.def("simplify", simplify, "source"_a, "is_path"_a, "output"_a.none(), "target"_a.none(),
             "bench"_a, "inputs"_a.none(), "shapes"_a, "precision"_a, "device"_a,
             "threads"_a.none());
  module.def("edit", edit, "source"_a, "is_path"_a, "output"_a.none(), "input_types"_a,
             "output_types"_a, "input_shapes"_a, "inputs"_a, "outputs"_a, "exposed"_a,
             "new_names"_a, "weights"_a.none(), "device"_a, "threads"_a.none());
}

const Part kRewriting("rewriting", define_rewriting);

}  // namespace
}  // namespace conrod::python
