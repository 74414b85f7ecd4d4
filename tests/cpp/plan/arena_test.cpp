#include "plan/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace conrod::plan {
namespace {

constexpr int kSteps = 40;

/// Each step writes one buffer, and reads some of the last few.
std::vector<Tenant> random_tenants(uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<Tenant> tenants;
  for (int step = 0; step < kSteps; ++step) {
    for (int back = 1; back <= std::min(step, 6); ++back) {
      if (random() % 5 == 0) tenants[step - back].readers.push_back(step);
    }
    tenants.push_back({int64_t{4096} << random() % 9, {step}});
  }
  return tenants;
}

bool waits_for(const ArenaLayout& layout, int later, int earlier) {
  std::vector<bool> reached(kSteps);
  reached[later] = true;
  for (int step = later; step > earlier; --step) {
    for (const int before : layout.after[step]) reached[before] = reached[before] || reached[step];
  }
  return later > earlier && reached[earlier];
}

TEST(Arena, StepsThatShareMemoryNeverOverlap) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    const std::vector<Tenant> tenants = random_tenants(seed);
    const ArenaLayout layout = lay_out_arena(tenants, kSteps, true);
    for (int a = 0; a < kSteps; ++a) {
      for (const int reader : tenants[a].readers) EXPECT_TRUE(waits_for(layout, reader, a));
      for (int b = a + 1; b < kSteps; ++b) {
        if (layout.offsets[a] >= layout.offsets[b] + tenants[b].bytes ||
            layout.offsets[b] >= layout.offsets[a] + tenants[a].bytes) {
          continue;
        }
        EXPECT_TRUE(waits_for(layout, b, a)) << "seed " << seed;
        for (const int reader : tenants[a].readers) EXPECT_TRUE(waits_for(layout, b, reader));
      }
    }
  }
}

TEST(Arena, OverlappingStepsCostAtMostAFifthMore) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    const std::vector<Tenant> tenants = random_tenants(seed);
    const int64_t alive = std::ranges::max(live_bytes(tenants, kSteps));
    EXPECT_LE(lay_out_arena(tenants, kSteps, true).bytes,
              std::max(lay_out_arena(tenants, kSteps, false).bytes, alive + alive / 5));
  }
}

}  // namespace
}  // namespace conrod::plan
