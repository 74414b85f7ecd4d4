// Feeds each input in found/TARGET to its target again, without libFuzzer.
#include <filesystem>
#include <map>

#include "base/file.h"
#include "targets.h"

int main(int count, char** arguments) {
  using namespace conrod;
  const std::map<std::string, void (*)(const Bytes&)> targets = {{"onnx_model", fuzz::onnx_model},
                                                                 {"engine_file", fuzz::engine_file},
                                                                 {"sample_file", fuzz::sample_file},
                                                                 {"text_file", fuzz::text_file}};
  if (count != 2) return 2;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(arguments[1])) {
    if (!entry.is_regular_file()) continue;
    fmt::print(stderr, "{}\n", entry.path().string());
    fuzz::feed(targets.at(entry.path().parent_path().filename()), read_file(entry.path()).view());
  }
}
