// Files of tensors, and pictures.
#include "targets.h"
#include "tools/npy.h"
#include "tools/pictures/picture.h"
#include "tools/sample_files.h"

namespace conrod::fuzz {
namespace {

const engine::Signature& two_inputs() {
  static const engine::Signature signature = [] {
    onnx::Model model;
    model.graph.inputs = {{"x", {.dtype = DType::BFloat16}}, {"items", {.sequence = true}}};
    model.graph.outputs = model.graph.inputs;
    return engine::import_model(model).signature;
  }();
  return signature;
}

}  // namespace

void sample_file(const Bytes& content) {
  if (tools::is_picture(content.view())) {
    tools::decode_picture(content.view());
    return;
  }
  const std::string path = scratch_file(content, ".pb");
  for (const std::optional<int> input : {std::optional<int>(), {0}, {1}}) {
    attempt([&] {
      Data inputs(2);
      tools::read_tensors(two_inputs(), {input, path}, {}, {}, inputs);
      if (const auto* tensor = std::get_if<Tensor>(inputs.data())) tools::to_npy(*tensor);
    });
  }
}

}  // namespace conrod::fuzz
