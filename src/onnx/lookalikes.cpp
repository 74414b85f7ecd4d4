#include "onnx/lookalikes.h"

#include <array>

#include "base/error.h"

namespace conrod::onnx {
namespace {

using namespace std::string_view_literals;

struct Lookalike {
  size_t offset;
  std::string_view magic;
  /// Must also occur near the start.
  std::string_view mark;
  std::string_view kind;
  std::string_view remedy;
};

constexpr auto kCheckpoint = "a PyTorch checkpoint"sv;
constexpr auto kExport = "load it in PyTorch and export it with torch.onnx.export"sv;
constexpr auto kPlan = "a TensorRT plan"sv;
constexpr auto kSource = "give the ONNX file that it was made from"sv;
constexpr auto kUnpack = "unpack it, and give the .onnx file inside"sv;
constexpr auto kPage = "a web page"sv;
constexpr auto kDownload = "download the file itself, not the page that shows it"sv;
constexpr auto kTf2Onnx = "convert it with tf2onnx"sv;

constexpr std::array<Lookalike, 23> kLookalikes = {{
    {0, "PK\x03\x04", "data.pkl", kCheckpoint, kExport},
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "", kCheckpoint, kExport},
    {0, "\x80", "torch", kCheckpoint, kExport},
    {0, "ptrt", "", kPlan, kSource},
    {0, "ftrt", "", kPlan, kSource},
    {4, "ORTM", "", "a model in ONNX Runtime's own format", kSource},
    {4, "TFL3", "", "a TensorFlow Lite model", kTf2Onnx},
    {0, "\x89HDF", "", "an HDF5 file, such as a Keras model", kTf2Onnx},
    {8, "{\"", "data_offsets", "a safetensors file of bare weights", kExport},
    {0, "GGUF", "", "a GGUF file", "export the original model to ONNX"},
    {0, "\x93NUMPY", "", "a NumPy array", "give it as an input, and the .onnx file as the model"},
    {0, "PK\x03\x04", "", "a zip archive", kUnpack},
    {0, "\x1f\x8b", "", "a gzip archive", kUnpack},
    {0, "\xfd\x37zXZ", "", "an xz archive", kUnpack},
    {0, "\x28\xb5\x2f\xfd", "", "a zstd archive", kUnpack},
    {257, "ustar", "", "a tar archive", kUnpack},
    {0, "", "<html", kPage, kDownload},
    {0, "", "<HTML", kPage, kDownload},
    {0, "", "<!DOCTYPE", kPage, kDownload},
    {0, "", "<!doctype", kPage, kDownload},
    {0, "<?xml", "", "an XML file, such as an OpenVINO model", kSource},
    {0, "{", "", "a JSON file", "give the .onnx file"},
    {0, "\n", "\x12\x0bPlaceholder", "a TensorFlow graph", kTf2Onnx},
}};

}  // namespace

void refuse_lfs_pointer(std::string_view content, const std::string& name) {
  CONROD_CHECK(!content.starts_with("version https://git-lfs."),
               "{} is a Git LFS pointer, not the file that it stands for\n"
               "  fetch the file with `git lfs pull`",
               name);
}

void refuse_lookalike(std::string_view content, const std::string& name) {
  CONROD_CHECK(!content.empty(), "{} is empty\n  download, copy or export it again", name);
  refuse_lfs_pointer(content, name);
  const std::string_view head = content.substr(0, 4096);
  for (const Lookalike& other : kLookalikes) {
    if (head.size() > other.offset && head.substr(other.offset).starts_with(other.magic) &&
        head.find(other.mark) != std::string_view::npos) {
      fail("{} is {}, not an ONNX model\n  {}", name, other.kind, other.remedy);
    }
  }
}

}  // namespace conrod::onnx
