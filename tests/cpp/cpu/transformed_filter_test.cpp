// The memory that Winograd's algorithm may add to a model's weights.
#include "cpu/transformed_filter.h"

#include <gtest/gtest.h>

#include "graph_fixture.h"

namespace conrod::cpu {
namespace {

class FilterSizes : public GraphFixture {
 protected:
  /// Its weights are an input, since only their size counts.
  void add_layers(int count, int64_t channels, int64_t side) {
    for (int i = 0; i < count; ++i) {
      b(ir::op::Conv{ir::Window::plain({side, side})},
        {b.input({DType::Float32, {1, channels, 64, 64}}),
         b.input({DType::Float32, {channels, channels, side, side}})});
    }
  }
};

TEST_F(FilterSizes, OnlyTheLargestOfAHeavyModelAreHeldBack) {
  add_layers(8, 512, 3);
  add_layers(50, 2048, 1);
  EXPECT_EQ(TransformedFilter::least_large_size(graph), INT64_MAX);
  add_layers(10, 1280, 3);
  add_layers(1, 2560, 3);
  EXPECT_EQ(TransformedFilter::least_large_size(graph), 1280 * 1280 * 9);
}

}  // namespace
}  // namespace conrod::cpu
