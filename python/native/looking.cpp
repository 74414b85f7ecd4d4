#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "engine/engine_file.h"
#include "part.h"
#include "tools/listing.h"
#include "tools/present.h"
#include "tools/report/report.h"
#include "tools/seeded.h"

namespace conrod::python {
namespace {

using namespace nb::literals;
using engine::Engine;
using Name = std::optional<std::string>;

std::optional<tools::Target> target_named(const Name& name) {
  return name ? std::optional(tools::parse_target(*name)) : std::nullopt;
}

template <class Work>
auto surveying(const nb::bytes& source, bool is_path, Work work) {
  const std::string_view content = view_of(source);
  return result_without_gil([&] { return work(tools::Survey(model_from(content, is_path))); });
}

std::pair<std::string, std::string> check(const nb::bytes& source, bool is_path,
                                          const Name& target) {
  const std::optional<tools::Target> release = target_named(target);
  return surveying(source, is_path, [&](const tools::Survey& survey) {
    const tools::Check found = tools::check(survey, release);
    return std::pair(tools::as_text(found), tools::as_json(found));
  });
}

std::string inspect_model(const nb::bytes& source, bool is_path, bool json) {
  return surveying(source, is_path, [&](const tools::Survey& survey) {
    return json ? tools::as_json(survey) : tools::as_text(survey);
  });
}

std::string inspect_engine(const Engine& engine, bool json) {
  return result_without_gil([&] { return json ? tools::as_json(engine) : tools::as_text(engine); });
}

tools::ReportOptions report_options(const nb::bytes& path, const nb::bytes& subject,
                                    const Name& target, double seconds) {
  tools::ReportOptions options = {std::string(view_of(path)), std::string(view_of(subject)),
                                  target_named(target), seconds};
  options.check();
  return options;
}

void report_engine(const Engine& engine, const std::optional<Data>& inputs,
                   tools::ReportOptions options) {
  options.inputs_are_made_up = !inputs;
  without_gil([&] {
    const std::vector<engine::Shapes>& tuned = engine.choices().shapes;
    tools::write_report(engine,
                        inputs ? *inputs
                               : tools::seeded_inputs(engine.signature(),
                                                      tuned.empty() ? engine::Shapes() : tuned[0]),
                        options);
  });
}

bool report_if_faulty(const nb::bytes& source, bool is_path, const tools::ReportOptions& options) {
  return surveying(source, is_path, [&](const tools::Survey& survey) {
    return tools::write_report_if_faulty(survey, options);
  });
}

void define_looking(nb::module_& module) {
  const nb::class_<tools::ReportOptions> options(module, "ReportOptions");
  module.def("is_engine_file", [](const nb::bytes& path) {
    return engine::is_engine_file(std::string(view_of(path)));
  });
  module.def("check", check, "source"_a, "is_path"_a, "target"_a.none());
  module.def("inspect_model", inspect_model);
  module.def("inspect_engine", inspect_engine);
  module.def("report_options", report_options, "path"_a, "subject"_a, "target"_a.none(),
             "seconds"_a);
  module.def("report_engine", report_engine, "engine"_a, "inputs"_a.none(), "options"_a);
  module.def("report_if_faulty", report_if_faulty);
}

const Part kLooking("looking", define_looking);

}  // namespace
}  // namespace conrod::python
