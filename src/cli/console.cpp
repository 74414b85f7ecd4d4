#include "console.h"

#include <fmt/core.h>

#include "base/terminal.h"

namespace conrod::cli {
namespace {

void erase_progress() {
  if (stderr_is_terminal()) write_stderr("\r\033[K");
}

}  // namespace

Console::Console()
    : on_terminal_(stderr_is_terminal()), next_progress_(start_ + (on_terminal_ ? 0 : 0.5)) {
  catch_stop_signals();
}

Console::~Console() { erase_progress(); }

void Console::note(const std::string& message) {
  erase_progress();
  write_stderr(fmt::format("note: {}\n", message));
}

void Console::progress(std::string_view stage, int64_t done, int64_t total) {
  const double time = now();
  if (time < next_progress_) return;
  next_progress_ = time + (on_terminal_ ? 0.1 : 3);
  const std::string count = total > 0 ? fmt::format(" {}/{}", done, total) : "";
  erase_progress();
  write_stderr(
      fmt::format("[{:.0f} s] {}{}{}", time - start_, stage, count, on_terminal_ ? "" : "\n"));
}

bool Console::wants_to_stop() { return stop_signal() != 0; }

void print(std::string_view text) {
  erase_progress();
  write_stdout(text);
}

}  // namespace conrod::cli
