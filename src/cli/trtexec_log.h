// What trtexec prints, in the lines that other people's scripts look for.
#pragma once

#include "base/report.h"
#include "tools/tensorrt/exports.h"
#include "trtexec_flags.h"

namespace conrod::cli::trtexec {

/// Stamps each line with the time and its level. Warnings and errors go to stderr.
void log(char level, std::string_view text);

template <class... Args>
void inform(fmt::format_string<Args...> format, Args&&... args) {
  log('I', fmt::format(format, std::forward<Args>(args)...));
}

/// Logs notes as warnings, and progress now and then.
class Log final : public Listener {
 public:
  void note(const std::string& message) override { log('W', message); }
  void progress(std::string_view stage, int64_t done, int64_t total) override;
  bool wants_to_stop() override;

  bool verbose = false;

 private:
  std::string stage_;
  double last_ = 0;
};

void log_trace(const trt::Trace& trace, const Request& request);
void log_profile(const std::vector<trt::Layer>& layers);
void log_layers(const engine::Engine& engine, char level, bool detailed);
void log_ranges(const engine::Engine& engine);
void log_outputs(const std::vector<trt::NamedTensor>& outputs);

}  // namespace conrod::cli::trtexec
