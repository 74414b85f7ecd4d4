#include "base/terminal.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "base/error.h"
#include "base/system.h"

namespace conrod {
namespace {

std::atomic<int> caught = 0;
std::atomic<double> caught_at = 0;

void on_stop_signal(int number) {
  if (caught == 0) {
    caught_at = now();
    caught = number;
  } else if (now() - caught_at >= 1) {
    _exit(128 + number);
  }
}

}  // namespace

bool stderr_is_terminal() { return isatty(STDERR_FILENO) != 0; }

void write_stdout(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  CONROD_CHECK(written, "cannot write the result: {}", std::generic_category().message(errno));
}

void write_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void catch_stop_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // nohup asks that a hang-up be ignored.
    const bool was_ignored = std::signal(number, on_stop_signal) == SIG_IGN;
    if (was_ignored && number == SIGHUP) std::signal(number, SIG_IGN);
  }
  // A file over the size limit then fails to be written, and is removed.
  std::signal(SIGXFSZ, SIG_IGN);
}

int stop_signal() { return caught; }

}  // namespace conrod
