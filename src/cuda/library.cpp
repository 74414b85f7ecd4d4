#include "cuda/library.h"

namespace conrod::cuda {

std::optional<SharedLibrary> open_nvidia_library(const std::vector<std::string>& names) {
  std::vector<std::string> paths = names;
  for (const auto& toolkit :
       {environment("CUDA_HOME"), std::optional<std::string>("/usr/local/cuda")}) {
    for (const std::string& name : names) {
      if (toolkit) paths.push_back(fmt::format("{}/lib64/{}", *toolkit, name));
    }
  }
  return SharedLibrary::open(paths);
}

}  // namespace conrod::cuda
