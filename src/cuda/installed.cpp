#include "cuda/installed.h"

#include "base/file.h"
#include "base/loader.h"
#include "cuda/driver.h"

namespace conrod::cuda {
namespace {

constexpr int kNewestRelease = 13;
constexpr int kOldestRelease = 12;

template <class Function>
Function* function_of(void* symbol) {
  return reinterpret_cast<Function*>(symbol);
}

std::string version_of_nvrtc(void* symbol) {
  int major = 0;
  int minor = 0;
  function_of<int(int*, int*)>(symbol)(&major, &minor);
  return fmt::format("{}.{}", major, minor);
}

std::string version_by_property(void* symbol) {
  std::array<int, 3> parts{};
  for (int part = 0; part < 3; ++part) function_of<int(int, int*)>(symbol)(part, &parts[part]);
  return fmt::format("{}.{}.{}", parts[0], parts[1], parts[2]);
}

/// `files` are in the order of preference, and `symbol` is the function that tells the version.
NvidiaLibrary look_for(std::string title, const std::vector<std::string>& files, const char* symbol,
                       std::string (*version_of)(void*), int release) {
  for (const std::string& file : files) {
    const std::optional<SharedLibrary> library = open_nvidia_library({file});
    if (void* code = library ? library->find(symbol) : nullptr) {
      return {std::move(title), file, without_links(path_of_code(code)), version_of(code),
              install_advice(release)};
    }
  }
  return {.title = std::move(title), .file = files[0], .remedy = install_advice(release)};
}

}  // namespace

std::string install_advice(int cuda_release) {
  return fmt::format(
      "pip install 'conrod[{}]', or install CUDA {} and set CUDA_HOME unless it is in "
      "/usr/local/cuda",
      cuda_release == kOldestRelease ? "cuda12" : "cuda", cuda_release);
}

std::vector<NvidiaLibrary> find_nvidia_libraries() {
  NvidiaLibrary own{.title = "driver",
                    .file = "libcuda.so.1",
                    .remedy = "install NVIDIA's driver, release 525 or later"};
  int release = kNewestRelease;
  if (int version = 0;
      find_driver() && driver().version && driver().version.status(&version) == 0) {
    own.path = without_links(path_of_code(driver().library.find("cuDriverGetVersion")));
    own.version = fmt::format("{}.{}", version / 1000, version % 1000 / 10);
    if (version < kNewestRelease * 1000) release = kOldestRelease;
  }
  // A driver cannot use the libraries of a newer major release.
  const auto files = [&](const char* stem) {
    std::vector<std::string> names;
    for (int each = release; each >= kOldestRelease; --each) {
      names.push_back(fmt::format("{}.so.{}", stem, each));
    }
    return names;
  };
  return {own, look_for("NVRTC", files("libnvrtc"), "nvrtcVersion", version_of_nvrtc, release),
          look_for("cuBLASLt", files("libcublasLt"), "cublasLtGetProperty", version_by_property,
                   release),
          look_for("cuDNN", {"libcudnn.so.9"}, "cudnnGetProperty", version_by_property, release)};
}

}  // namespace conrod::cuda
