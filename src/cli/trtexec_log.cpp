#include "trtexec_log.h"

#include <algorithm>
#include <numeric>

#include "base/clock.h"
#include "base/system.h"
#include "base/terminal.h"

namespace conrod::cli::trtexec {
namespace {

using Measure = double (*)(const trt::Run&);

double latency(const trt::Run& run) { return run.latency(); }

template <auto Member>
double length(const trt::Run& run) {
  return (run.*Member).length();
}

std::vector<double> measured(std::span<const trt::Run> runs, Measure measure) {
  std::vector<double> times(runs.size());
  std::ranges::transform(runs, times.begin(), measure);
  return times;
}

double sum_of(const std::vector<double>& times) {
  return std::accumulate(times.begin(), times.end(), 0.0);
}

double mean_of(const std::vector<double>& times) {
  return sum_of(times) / static_cast<double>(times.size());
}

std::string statistics(std::vector<double> times, const std::vector<double>& percentiles) {
  std::ranges::sort(times);
  std::string text =
      fmt::format("min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms", times.front(),
                  times.back(), mean_of(times), trt::median_of(times));
  for (const double percent : percentiles) {
    const auto above =
        static_cast<int64_t>((100 - percent) * static_cast<double>(times.size()) / 100);
    text += fmt::format(", percentile({:g}%) = {:g} ms", percent,
                        times[std::max<int64_t>(std::ssize(times) - 1 - above, 0)]);
  }
  return text;
}

void log_averages(std::span<const trt::Run> runs, size_t group) {
  constexpr size_t kMostLines = 200;
  inform("=== Trace details ===\nTrace averages of {} runs:", group);
  const size_t lines = runs.size() / group;
  for (size_t line = 0; line < std::min(lines, kMostLines); ++line) {
    const auto mean = [&](Measure measure) {
      return mean_of(measured(runs.subspan(line * group, group), measure));
    };
    inform("Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)",
           group, mean(length<&trt::Run::compute>), mean(latency),
           mean(length<&trt::Run::enqueue>));
  }
  if (lines > kMostLines)
    inform("({} more lines; --exportTimes has every run)", lines - kMostLines);
}

}  // namespace

void log(char level, std::string_view text) {
  const std::string stamp = fmt::format("[{}] [{}] ", local_time("%m/%d/%Y-%H:%M:%S"), level);
  std::string lines = stamp;
  for (const char letter : text) {
    lines += letter;
    if (letter == '\n') lines += stamp;
  }
  (level == 'W' || level == 'E' ? write_stderr : write_stdout)(lines + "\n");
}

void Log::progress(std::string_view stage, int64_t done, int64_t total) {
  if (stage_.empty()) last_ = now();
  const bool is_news = verbose && stage != stage_;
  stage_ = stage;
  if (!is_news && now() - last_ < 3) return;
  last_ = now();
  log(is_news ? 'V' : 'I', total > 0 ? fmt::format("{} {}/{}", stage, done, total) : stage_);
}

bool Log::wants_to_stop() { return stop_signal() != 0; }

void log_trace(const trt::Trace& trace, const Request& request) {
  const std::vector<trt::Run>& runs = trace.runs;
  const double end =
      std::ranges::max(runs, {}, [](auto& run) { return run.copy_out.end; }).copy_out.end;
  const double seconds = (end - runs.front().copy_in.start) / 1e3;
  inform("Warmup completed {} queries over {:g} ms", trace.warm_ups, request.pace.warm_up_ms);
  inform("Timing trace has {} queries over {:g} s\n", runs.size(), seconds);
  log_averages(runs, request.average_runs);
  inform("\n=== Performance summary ===");
  inform("Throughput: {:g} qps", static_cast<double>(runs.size()) / seconds);
  const auto line = [&](std::string_view title, Measure measure) {
    inform("{}: {}", title, statistics(measured(runs, measure), request.percentiles));
  };
  line("Latency", latency);
  line("Enqueue Time", length<&trt::Run::enqueue>);
  line("H2D Latency", length<&trt::Run::copy_in>);
  line("GPU Compute Time", length<&trt::Run::compute>);
  line("D2H Latency", length<&trt::Run::copy_out>);
  inform("Total Host Walltime: {:g} s", seconds);
  inform("Total GPU Compute Time: {:g} s\n",
         sum_of(measured(runs, length<&trt::Run::compute>)) / 1e3);
}

void log_profile(const std::vector<trt::Layer>& layers) {
  std::vector<double> totals(layers.empty() ? 1 : layers.front().milliseconds.size());
  for (const trt::Layer& layer : layers) {
    std::ranges::transform(totals, layer.milliseconds, totals.begin(), std::plus<>());
  }
  const auto row = [&](const std::vector<double>& times, std::string_view name) {
    inform("{:>11.2f} {:>12.4f} {:>12.4f} {:>9.1f}   {}", sum_of(times), mean_of(times),
           trt::median_of(times), sum_of(totals) > 0 ? 100 * sum_of(times) / sum_of(totals) : 0.0,
           printable(name));
  };
  inform("=== Profile ({} iterations ) ===", totals.size());
  inform("   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer");
  for (const trt::Layer& layer : layers) row(layer.milliseconds, layer.name);
  row(totals, "Total");
}

void log_layers(const engine::Engine& engine, char level, bool detailed) {
  log(level, "Layer Information:\nLayers:");
  for (const auto& [name, step, milliseconds] : trt::layers_of(engine.executable().steps())) {
    log(level,
        printable(!detailed ? name
                            : fmt::format("Name: {}, LayerType: {}, TacticName: {}, Result: {}",
                                          name, step.work, step.tactic, step.result)));
  }
}

void log_ranges(const engine::Engine& engine) {
  for (int index = 0; const trt::Profile& profile : trt::envelope_of(engine.choices()).profiles) {
    for (const auto& [name, range] : profile) {
      inform("Model input {} (profile {}): min={}, opt={}, max={}", printable(name), index,
             join(range.min, "x"), join(range.opt, "x"), join(range.max, "x"));
    }
    ++index;
  }
}

void log_outputs(const std::vector<trt::NamedTensor>& outputs) {
  inform("Output Tensors:");
  for (const auto& [name, tensor] : outputs) {
    inform("{}: ({})\n{}", printable(name), trt::dimensions_of(tensor),
           trt::values_of(tensor, " "));
  }
}

}  // namespace conrod::cli::trtexec
