#include "tools/precision/search.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/report.h"
#include "engine/pins.h"
#include "tools/verify/shadow.h"

namespace conrod::tools {
namespace {

using engine::Pin;
using Pins = std::vector<Pin>;

void add_suspect(Pins& suspects, const Sighting& kernel, std::string reason) {
  if (kernel.origins.empty()) return;
  const std::string label = engine::label_of(*kernel.origins.front());
  if (std::ranges::count(suspects, label, &Pin::pattern) == 0)
    suspects.push_back({label, "fp32", std::move(reason)});
}

/// Infinities say nothing about rounding.
double growth_of(const Sighting& kernel) {
  return std::isfinite(kernel.inherited) ? kernel.error - kernel.inherited : 0;
}

class Search {
 public:
  Search(Trials& trials, const engine::Choices& start) : trials_(trials), start_(start) {}

  std::optional<engine::Choices> run(Pins suspects) && {
    if (passes({})) return best_;
    const size_t overflowing = start_.settled() == "int8" ? 0 : watch_kernels(suspects);
    for (size_t more = 1; !best_; more *= 2) {
      const size_t count = std::min(overflowing + more, suspects.size());
      if (!passes({suspects.begin(), suspects.begin() + count}) && count == suspects.size())
        return std::nullopt;
    }
    prune();
    return best_;
  }

 private:
  engine::Choices choices_with(const Pins& pins) const {
    engine::Choices choices = start_;
    choices.pins.insert(choices.pins.begin(), pins.begin(), pins.end());
    return choices;
  }

  bool passes(const Pins& pins) {
    progress(fmt::format("trying {} with {} nodes in fp32", start_.settled(), pins.size()), 0, 0);
    engine::Choices choices = choices_with(pins);
    const double error = trials_.error_of(trials_.build(choices));
    trace(fmt::format("{} with {} pins: error {:.3g}", start_.settled(), pins.size(), error));
    if (error > trials_.tolerance()) return false;
    choices.measured->error = error;
    best_ = std::move(choices);
    pins_ = pins;
    return true;
  }

  /// Lists the kernels that overflow, and says how many they are. If pinning those is not enough,
  /// the others follow, by how much error each adds.
  size_t watch_kernels(Pins& suspects) {
    const std::string& precision = start_.settled();
    for (;;) {
      const size_t known = suspects.size();
      std::vector<Sighting> kernels =
          shadow(trials_.build(choices_with(suspects)), trials_.hard_inputs(), trials_.tolerance())
              .kernels;
      for (const Sighting& kernel : kernels) {
        if (!kernel.overflows) continue;
        add_suspect(suspects, kernel,
                    fmt::format("overflow: values reach {:.3g}", kernel.narrow_peak));
      }
      if (suspects.size() > known) {
        if (passes(suspects)) return suspects.size();
        continue;
      }
      std::ranges::stable_sort(kernels, std::greater<>(), growth_of);
      for (const Sighting& kernel : kernels) {
        add_suspect(suspects, kernel,
                    kernel.underflows
                        ? fmt::format("lost precision: values are too small for {}", precision)
                        : fmt::format("lost precision: in {} an error of {:.2g} becomes {:.2g}",
                                      precision, kernel.inherited, kernel.error));
      }
      return known;
    }
  }

  /// Drops ever smaller stretches of pins, the least suspect first, until none can go.
  void prune() {
    constexpr int kMostBuilds = 96;
    int builds = 0;
    for (size_t stretch = std::bit_ceil(pins_.size()) / 2; stretch > 0; stretch /= 2) {
      for (size_t end = pins_.size(); end > 0 && builds < kMostBuilds; ++builds) {
        const size_t begin = end - std::min(stretch, end);
        Pins fewer = pins_;
        fewer.erase(fewer.begin() + begin, fewer.begin() + end);
        if (!fewer.empty()) passes(fewer);
        end = begin;
      }
    }
  }

  Trials& trials_;
  const engine::Choices& start_;
  /// The last that passed, and the pins that the search gave them.
  std::optional<engine::Choices> best_;
  Pins pins_;
};

}  // namespace

std::optional<engine::Choices> pin_until_within(Trials& trials, const engine::Choices& start,
                                                std::vector<engine::Pin> suspects) {
  return Search(trials, start).run(std::move(suspects));
}

}  // namespace conrod::tools
