// ONNX bytes through import, a build and runs on the CPU.
#include "onnx/reader.h"
#include "targets.h"

namespace conrod::fuzz {

void onnx_model(const Bytes& content) {
  const onnx::Model model = onnx::parse_model({content}, "input");
  // The producer's name seeds the inputs, so that they outlast other changes to the model.
  run_briefly({engine::import_model(model), {}, one_core()}, model.producer);
}

}  // namespace conrod::fuzz
