// Which of NVIDIA's libraries this machine has, and where.
#pragma once

#include <string>
#include <vector>

namespace conrod::cuda {

struct NvidiaLibrary {
  /// "driver", "NVRTC", "cuBLASLt" or "cuDNN".
  std::string title;
  /// The name that was found, or else the one that suits the driver, such as "libnvrtc.so.13".
  std::string file;
  /// Empty if it is missing.
  std::string path;
  /// For the driver, the newest CUDA that it supports.
  std::string version;
  /// How to get it.
  std::string remedy;
};

/// Loads each library as an engine would. It needs no GPU.
std::vector<NvidiaLibrary> find_nvidia_libraries();

/// Folders of Python packages, in which NVIDIA's wheels are looked for from now on.
void add_package_folders(const std::vector<std::string>& folders);

/// How to get the libraries for this major release of CUDA.
std::string install_advice(int cuda_release);

}  // namespace conrod::cuda
