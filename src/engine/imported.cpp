#include "engine/imported.h"

#include "base/error.h"
#include "base/report.h"
#include "engine/engine_file.h"
#include "lower/lower.h"
#include "onnx/reader.h"

namespace conrod::engine {

Imported import_model(onnx::Model model) {
  const auto shared = std::make_shared<const onnx::Model>(std::move(model));
  lower::Lowered lowered = lower::lower(shared);
  check_interrupt();
  Signature signature(*shared, lowered);
  return {shared, std::move(signature), std::move(lowered.graph)};
}

Imported import_again(std::shared_ptr<const onnx::Model> model) {
  lower::Lowered lowered = lower::lower_again(model);
  Signature signature(*model, lowered);
  return {std::move(model), std::move(signature), std::move(lowered.graph)};
}

onnx::Model read_model(const std::string& path) {
  CONROD_CHECK(!is_engine_file(path),
               "{} is a Conrod engine, not an ONNX model\n  it is built already: load it or run it",
               in_quotes(path));
  return onnx::read_model(path);
}

}  // namespace conrod::engine
