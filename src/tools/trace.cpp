#include "tools/trace.h"

#include "base/file.h"
#include "tools/output_name.h"
#include "tools/present.h"
#include "tools/present_json.h"

namespace conrod::tools {
namespace {

constexpr int kProcess = 1;
constexpr int kKernels = 1;
constexpr int kHost = 2;

Json naming(const char* what, int thread, const std::string& name) {
  return {
      {"ph", "M"}, {"name", what}, {"pid", kProcess}, {"tid", thread}, {"args", {{"name", name}}}};
}

double microseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

}  // namespace

void write_trace(const std::string& path, const engine::Engine& engine,
                 const std::vector<plan::StepReport>& profile) {
  Json events = Json::array({naming("process_name", kKernels, engine.backend().description()),
                             naming("thread_name", kKernels, "kernels"),
                             naming("thread_name", kHost, "host")});
  // Whole nanoseconds, and one between steps: a reader drops a slice that rounding makes overlap.
  int64_t clock = 0;
  for (const plan::StepReport& step : profile) {
    const int64_t length = std::max<int64_t>(std::llround(step.seconds * 1e9), 1);
    const bool on_host = step.tactic == "host";
    events.push_back({{"ph", "X"},
                      {"name", step.work},
                      {"cat", step.tactic},
                      {"pid", kProcess},
                      {"tid", on_host ? kHost : kKernels},
                      {"ts", microseconds(clock)},
                      {"dur", microseconds(length)},
                      {"args",
                       {{"nodes", source_names(step)},
                        {"tactic", step.tactic},
                        {"precision", step.precision},
                        {"layout", step.layout},
                        {"result", step.result},
                        {"calls", step.calls},
                        {"operations", step.cost.operations},
                        {"bytes", step.cost.bytes}}}});
    events.push_back({{"ph", "C"},
                      {"name", "arena"},
                      {"pid", kProcess},
                      {"ts", microseconds(clock)},
                      {"args", {{"live bytes", step.live_bytes}}}});
    clock += length + 1;
  }
  AtomicFile file(path);
  file.write(dump({{"traceEvents", events}, {"displayTimeUnit", "ms"}}, /*indent=*/-1));
  file.commit();
}

void check_trace_path(const std::string& path) {
  check_output_name(path, "a trace in JSON", {".json", ".trace", ".perfetto-trace"},
                    R"({"displayTimeUnit")");
}

}  // namespace conrod::tools
