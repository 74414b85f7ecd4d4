// conrod._native.verify, and the samples that it shares with build.
#include "tools/verify/verify.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "samples.h"
#include "tools/seeded.h"
#include "tools/verify/made_up.h"

namespace conrod::python {
namespace {

using namespace nb::literals;

/// As JSON and as text.
std::pair<std::string, std::string> verify(const engine::Engine& engine, nb::handle source,
                                           std::optional<double> tolerance,
                                           std::optional<Data> expected,
                                           const std::optional<std::pair<nb::bytes, bool>>& against,
                                           bool nodes) {
  const std::vector<engine::Shapes>& tuned = engine.choices().shapes;
  tools::SampleSet samples = samples_from(source, engine.signature(), tuned);
  const std::string_view other = against ? view_of(against->first) : "";
  return result_without_gil([&] {
    tools::VerifyOptions options = {
        .tolerance = tolerance, .expected = std::move(expected), .node_errors = nodes};
    if (against) options.against = model_from(other, against->second);
    if (samples.empty()) {
      const Data seeded = tools::seeded_inputs(engine.signature(),
                                               tuned.empty() ? engine::Shapes() : tuned.front());
      samples = tools::SampleSet::of(tools::with_varied_integers(engine, seeded));
    }
    const tools::Verification verification = tools::verify(engine, samples, options);
    return std::pair(as_json(verification), as_text(verification));
  });
}

void define_verify(nb::module_& module) {
  module.def("verify", verify, "engine"_a, "samples"_a.none(), "tolerance"_a.none(),
             "expected"_a.none(), "against"_a.none(), "nodes"_a);
}

const Part kVerify("verify", define_verify);

}  // namespace

tools::SampleSet samples_from(nb::handle source, const engine::Signature& signature,
                              const std::vector<engine::Shapes>& tuned) {
  if (source.is_none()) return {};
  if (nb::isinstance<nb::bytes>(source)) {
    const std::string path(view_of(nb::borrow<nb::bytes>(source)));
    return result_without_gil([&] { return tools::SampleSet::read(signature, path, tuned); });
  }
  std::vector<engine::Port> ports = signature.inputs();
  auto [samples, stacked] = nb::cast<std::pair<std::vector<Data>, bool>>(source(std::move(ports)));
  return stacked ? tools::SampleSet::split(signature, samples.at(0), tuned)
                 : tools::SampleSet::of(signature, std::move(samples));
}

}  // namespace conrod::python
