#include "onnx/writer.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "onnx/encoder.h"
#include "onnx/reader.h"

namespace conrod::onnx {
namespace {

constexpr int64_t kLargestMessage = INT32_MAX;

void check_size(const Rope& model) {
  CONROD_CHECK(model.size() <= kLargestMessage,
               "the model takes {}, and one ONNX file can hold 2 GB\n"
               "  write it to a file, with its weights outside",
               human_bytes(model.size()));
}

void fill(AtomicFile& file, const Rope& content) {
  content.pour([&](std::string_view piece) { file.write(piece); });
}

}  // namespace

std::string weights_path(const std::string& model_path) { return model_path + ".data"; }

bool write_model(const Model& model, const std::string& path, Weights weights) {
  const std::string beside = weights_path(path);
  const std::string location = beside.substr(beside.rfind('/') + 1);
  Encoded encoded = encode(model, weights == Weights::External ? location : "");
  if (weights == Weights::Automatic && encoded.model.size() > kLargestMessage) {
    encoded = encode(model, location);
  }
  check_size(encoded.model);
  AtomicFile file(path);
  fill(file, encoded.model);
  const bool has_weights_file = encoded.weights.size() > 0;
  if (has_weights_file) {
    AtomicFile weights_file(beside);
    fill(weights_file, encoded.weights);
    weights_file.commit();
  }
  file.commit();
  return has_weights_file;
}

Bytes serialise(const Model& model) {
  const Rope encoded = encode(model).model;
  check_size(encoded);
  return encoded.joined();
}

Model with_fresh_files(const Model& edited) {
  const std::string location = weights_path("model.onnx");
  Encoded encoded = encode(edited, location);
  Files files{encoded.model.joined()};
  if (encoded.weights.size() > 0) {
    // The reader copies a tensor that ends too near its file's end.
    encoded.weights.append(std::string(kAlignment, '\0'));
    files.weights[location] = encoded.weights.joined();
  }
  return parse_model(std::move(files), "the edited model");
}

}  // namespace conrod::onnx
