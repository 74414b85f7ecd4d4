#pragma once

#include <span>

namespace conrod::cuda {

struct KernelFile {
  const char* name;
  const char* text;
};

/// The files in `kernels`, embedded when Conrod was built.
std::span<const KernelFile> kernel_files();

}  // namespace conrod::cuda
