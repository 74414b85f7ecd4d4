#include "tools/doctor/jetson.h"

#include <gmock/gmock.h>

namespace conrod::tools {
namespace {

TEST(Jetson, TheNanoIsNotTheOrinNano) {
  EXPECT_THAT(jetson_gpu_obstacle("nvidia,p3449-0000-b00 nvidia,jetson-nano nvidia,tegra210"),
              testing::Optional(testing::HasSubstr("no current CUDA can target")));
  EXPECT_FALSE(jetson_gpu_obstacle("nvidia,p3768-0000 nvidia,p3767-0005 nvidia,tegra234"));
  EXPECT_FALSE(jetson_gpu_obstacle(""));
}

}  // namespace
}  // namespace conrod::tools
