// Every format of text that we parse. Each is tried on each input.
#include "lower/contract.h"
#include "targets.h"
#include "tools/check/target.h"
#include "tools/pictures/labels.h"
#include "tools/preprocess/preprocess.h"
#include "tools/preprocess/settings.h"
#include "tools/tensorrt/cache_files.h"
#include "trtexec_values.h"

namespace conrod::fuzz {
namespace {

onnx::Model picture_model() {
  onnx::Model model = {.ir_version = 8, .opsets = {{"", 18}}};
  const std::vector<onnx::Dimension> shape = {{1}, {3}, {.name = "h"}, {.name = "w"}};
  model.graph.inputs = {{"x", {.dtype = DType::Float32, .shape = shape}}};
  model.graph.nodes = {{.op_type = "Relu", .inputs = {"x"}, .outputs = {"y"}}};
  model.graph.outputs = {{"y"}};
  return model;
}

/// A timing cache is read only if its digest is right.
Bytes as_timing_cache(std::string_view records) {
  const std::string empty = tools::tensorrt::write_timing_cache({});
  return Bytes(
      fmt::format("{}\n{}\n{}", empty.substr(0, empty.find('\n')), digest(records), records));
}

}  // namespace

void text_file(const Bytes& content) {
  const std::string_view text = content.view();
  const std::string path = scratch_file(content, ".txt");
  attempt([&] { tools::with_preprocessing(picture_model(), {path}); });
  attempt([&] { tools::read_labels(path); });
  attempt([&] { tools::tensorrt::read_calibration_cache(text); });
  attempt([&] { tools::tensorrt::read_timing_cache(as_timing_cache(text)); });
  attempt([&] { tools::parse_target(text); });
  attempt([&] { cli::trtexec::parse_shapes(text); });
  attempt([&] { cli::trtexec::parse_formats(text); });
  attempt([&] { cli::trtexec::parse_number(text, 0, 1); });
  attempt([&] { lower::parse_contract(text); });
}

}  // namespace conrod::fuzz
