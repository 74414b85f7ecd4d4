#pragma once

#include <string>

#include "base/report.h"
#include "base/system.h"

namespace conrod::cli {

/// Shows notes and progress on stderr, and stops the work at Ctrl-C. A terminal gets one line of
/// progress that keeps changing; a log gets a line now and then, once the work has proved long.
class Console final : public Listener {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() override;

  void note(const std::string& message) override;
  void progress(std::string_view stage, int64_t done, int64_t total) override;
  bool wants_to_stop() override;

 private:
  bool on_terminal_;
  double start_ = now();
  double next_progress_;
};

/// Writes a result to stdout.
void print(std::string_view text);

}  // namespace conrod::cli
