#include "cuda/driver.h"

namespace conrod::cuda {

std::string Driver::explain(int status) {
  const char* text = nullptr;
  driver().error_string.status(status, &text);
  return fmt::format("{} (CUDA error {})", text != nullptr ? text : "unknown", status);
}

const Driver* find_driver() {
  static const Driver* const found = []() -> const Driver* {
    const auto library = SharedLibrary::open({"libcuda.so.1"});
    return library ? new Driver{*library} : nullptr;
  }();
  return found;
}

}  // namespace conrod::cuda
