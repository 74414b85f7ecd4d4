// libFuzzer's entry, for the target that CONROD_FUZZ_TARGET names.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "targets.h"

namespace {
std::string_view current;
}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" {

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  current = {data, size};
  conrod::fuzz::feed(conrod::fuzz::CONROD_FUZZ_TARGET, current);
  return 0;
}

void __ubsan_get_current_report_data(const char** kind, const char** message, const char** file,
                                     unsigned* line, unsigned* column, char** address);

/// UBSan goes on after a report, so that one shallow fault does not hide the rest. This keeps an
/// input for each place, in the current folder, where libFuzzer keeps those that crash.
__attribute__((visibility("default"))) void __ubsan_on_report() {
  const char* kind = nullptr;
  const char* message = nullptr;
  const char* file = nullptr;
  unsigned line = 0;
  unsigned column = 0;
  char* address = nullptr;
  __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
  const std::string name = std::filesystem::path(file).filename();
  std::ofstream(fmt::format("undefined-{}-{}", name, line), std::ios::binary) << current;
}
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
