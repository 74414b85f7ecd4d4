#include "tools/rewrite/trial.h"

#include <random>

#include "base/error.h"
#include "onnx/writer.h"
#include "reference/evaluate.h"
#include "tools/seeded.h"
#include "tools/verify/difference.h"

namespace conrod::tools::rewrite {
namespace {

double tolerance_of(const Datum& datum) {
  const auto* items = std::get_if<Sequence>(&datum);
  const Tensor* tensor =
      items != nullptr && !items->empty() ? items->data() : std::get_if<Tensor>(&datum);
  if (tensor == nullptr) return 0;
  switch (tensor->dtype()) {
    case DType::Float32:
    case DType::Float64:
    case DType::Complex64:
    case DType::Complex128: return 1e-4;
    case DType::Float16: return 4e-3;
    case DType::BFloat16: return 3e-2;
    default: return 0;
  }
}

}  // namespace

lower::Analysis analyse_sound(onnx::Model model) {
  lower::Analysis analysis = lower::analyse(std::make_shared<const onnx::Model>(std::move(model)));
  if (!analysis.builds()) lower::lower(analysis.model);
  return analysis;
}

engine::Imported import_edited(const onnx::Model& model) {
  return engine::import_model(model.files.model.size() > 0 ? model : onnx::with_fresh_files(model));
}

engine::Engine plain_engine(const onnx::Model& model, const engine::Placement& placement) {
  return {import_edited(model), {}, placement};
}

Data made_up_inputs(const engine::Signature& signature, const engine::Shapes& shapes) {
  Data inputs = seeded_inputs(signature, shapes);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat
  for (Datum& input : inputs) {
    auto* tensor = std::get_if<Tensor>(&input);
    if (tensor == nullptr || tensor->rank() < 2) continue;
    if (tensor->dtype() != DType::Int64 && tensor->dtype() != DType::Int32) continue;
    const Tensor numbers(DType::Int64, tensor->shape());
    for (int64_t& number : numbers.values<int64_t>()) number = random() % 4 != 0 ? 1 : 0;
    *tensor = reference::convert(numbers, tensor->dtype());
  }
  return inputs;
}

engine::Shapes shapes_in(const engine::Signature& signature, const Data& inputs) {
  engine::Shapes shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&inputs[i]);
    if (tensor != nullptr) shapes.emplace(signature.inputs()[i].name, tensor->shape());
  }
  return shapes;
}

void Agreement::add(const std::string& output, const Datum& actual, const Datum& expected) {
  const Difference found = difference(actual, expected);
  error = std::max(error, found.error);
  const double tolerance = tolerance_of(expected);
  if (found.error <= tolerance || !breach.empty()) return;
  breach = found.mismatch.empty()
               ? fmt::format("the output {} has a relative error of {:.2g}, where {:g} is allowed",
                             in_quotes(output), found.error, tolerance)
               : fmt::format("the output {} differs: {}", in_quotes(output), found.mismatch);
}

}  // namespace conrod::tools::rewrite
