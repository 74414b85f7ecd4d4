#include "cuda/library.h"

#include <filesystem>
#include <mutex>

#include "base/loader.h"
#include "cuda/installed.h"

namespace conrod::cuda {
namespace {

using Paths = std::vector<std::string>;

/// The packages that pip installed together with the command, if this program is the command.
Paths packages_beside_command() {
  const std::filesystem::path program = program_path();
  const std::filesystem::path folder = program.parent_path();
  // A wheel that carries libraries keeps its programs in the second of these, among the packages.
  const bool installed = folder.filename() == "bin" || folder.filename() == "conrod.scripts";
  if (program.filename() != "conrod" || !installed) return {};
  Paths folders = matching_paths(folder.parent_path(), "lib*/python3*/*-packages");
  folders.push_back(folder.parent_path());
  return folders;
}

struct PackageFolders {
  std::mutex mutex;
  Paths paths = packages_beside_command();
};

PackageFolders& package_folders() {
  static PackageFolders folders;
  return folders;
}

Paths in_wheels(const std::string& name) {
  const std::lock_guard lock(package_folders().mutex);
  Paths paths;
  for (const std::string& folder : package_folders().paths) {
    for (std::string& path : matching_paths(folder, "nvidia/*/lib/" + name)) {
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

/// NVRTC opens these by name, and not all its releases look in their own folder.
void load_builtins(const void* nvrtc_code) {
  const std::filesystem::path nvrtc = path_of_code(nvrtc_code);
  for (const std::string& path : matching_paths(nvrtc.parent_path(), "libnvrtc-builtins.so.*.*")) {
    SharedLibrary::open({path});
  }
}

}  // namespace

void add_package_folders(const Paths& folders) {
  const std::lock_guard lock(package_folders().mutex);
  Paths& paths = package_folders().paths;
  paths.insert(paths.end(), folders.begin(), folders.end());
}

std::optional<SharedLibrary> open_nvidia_library(const Paths& names) {
  // Wheels come first: PyTorch, if it is imported later, gets whichever copy is loaded by then.
  Paths paths;
  for (const std::string& name : names) {
    for (std::string& path : in_wheels(name)) paths.push_back(std::move(path));
  }
  paths.insert(paths.end(), names.begin(), names.end());
  for (const auto& toolkit :
       {environment("CUDA_HOME"), std::optional<std::string>("/usr/local/cuda")}) {
    for (const std::string& name : names) {
      if (toolkit) paths.push_back(fmt::format("{}/lib64/{}", *toolkit, name));
    }
  }
  const std::optional<SharedLibrary> library = SharedLibrary::open(paths);
  if (const void* code = library ? library->find("nvrtcVersion") : nullptr) load_builtins(code);
  return library;
}

}  // namespace conrod::cuda
