#include "inputs.h"

#include "base/report.h"
#include "tools/present.h"
#include "tools/sample_files.h"
#include "tools/seeded.h"

namespace conrod::cli {
namespace {

using engine::Shapes;
using engine::Signature;

Shapes shapes_of(const Signature& signature, const Data& inputs) {
  Shapes shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&inputs[i])) {
      shapes[signature.inputs()[i].name] = tensor->shape();
    }
  }
  return shapes;
}

Shapes first_of(const std::vector<Shapes>& sets) { return sets.empty() ? Shapes() : sets.front(); }

}  // namespace

void Inputs::declare(Options& options) {
  options.value("--input", "NAME=FILE", &arguments_,
                "A .npy, .npz, .pb or raw .bin file, a picture, a video or a folder; "
                "with none, inputs are made up");
}

Data Inputs::gather(const Subject& subject, const Signature& signature,
                    const std::vector<Shapes>& tuned) const {
  const Shapes asked = first_of(subject.shapes());
  signature.bind(asked);
  if (given() || signature.inputs().empty()) {
    return tools::read_inputs(signature, arguments_, asked, first_of(tuned));
  }
  Data inputs = tools::seeded_inputs(signature, asked.empty() ? first_of(tuned) : asked);
  note("no --input was given, so these are made up: " +
       tools::list_types(signature.inputs(), inputs));
  return inputs;
}

tools::SampleStream Inputs::stream(const Subject& subject, const Signature& signature,
                                   const std::vector<Shapes>& tuned) const {
  const Shapes asked = first_of(subject.shapes());
  signature.bind(asked);
  return {signature, arguments_, asked, first_of(tuned)};
}

Job Inputs::prepare(const Subject& subject, const std::optional<std::string>& output) const {
  return prepare_job(subject, [&](const Signature& signature, const std::vector<Shapes>& tuned) {
    if (output) tools::check_output_path(*output, signature);
    return gather(subject, signature, tuned);
  });
}

Job prepare_job(const Subject& subject, InputsFor inputs_for) {
  if (subject.is_engine()) {
    engine::Engine engine = subject.load();
    Data inputs = inputs_for(engine.signature(), engine.choices().shapes);
    return {std::move(engine), std::move(inputs)};
  }
  engine::Imported imported = subject.import();
  Data inputs = inputs_for(imported.signature, {});
  std::vector<Shapes> shapes = subject.shapes();
  if (shapes.empty()) shapes.push_back(shapes_of(imported.signature, inputs));
  return {subject.tune(std::move(imported), std::move(shapes)), std::move(inputs)};
}

}  // namespace conrod::cli
