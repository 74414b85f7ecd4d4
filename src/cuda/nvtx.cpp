#include "cuda/nvtx.h"

#include "cuda/library.h"

namespace conrod::cuda {
namespace {

struct Nvtx {
  int (*push)(const char* name) = nullptr;
  int (*pop)() = nullptr;
};

const Nvtx& nvtx() {
  static const Nvtx kLoaded = []() -> Nvtx {
    // This is how a profiler asks for ranges.
    if (!environment("NVTX_INJECTION64_PATH")) return {};
    const auto library = open_nvidia_library({"libnvtx3interop.so.1", "libnvToolsExt.so.1"});
    if (!library) return {};
    return {reinterpret_cast<int (*)(const char*)>(library->find("nvtxRangePushA")),
            reinterpret_cast<int (*)()>(library->find("nvtxRangePop"))};
  }();
  return kLoaded;
}

}  // namespace

NvtxRange::NvtxRange(const ir::Origins* origins) {
  if (nvtx().push == nullptr || nvtx().pop == nullptr || origins == nullptr || origins->empty()) {
    return;
  }
  const auto name = [](const std::shared_ptr<const ir::Source>& node) {
    return printable(node->name.empty() ? fmt::format("{}_{}", node->op_type, node->number)
                                        : node->name);
  };
  nvtx().push(join(*origins, " + ", name).c_str());
  pushed_ = true;
}

NvtxRange::~NvtxRange() {
  if (pushed_) nvtx().pop();
}

}  // namespace conrod::cuda
