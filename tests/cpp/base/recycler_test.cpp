#include "base/recycler.h"

#include <gtest/gtest.h>

namespace conrod {
namespace {

constexpr int64_t kCount = 1'000'000;

TEST(Recycler, ServesASimilarSizeFromATensorThatDied) {
  Recycler recycler;
  recycler.make(DType::Float32, {kCount}).data<float>()[kCount / 2] = 7;
  const Tensor again = recycler.make(DType::Float32, {kCount + 100});
  EXPECT_EQ(again.data<float>()[kCount / 2], 7);  // fresh pages would hold zeros
  EXPECT_NE(recycler.make(DType::Float32, {kCount}).data(), again.data());
}

TEST(Recycler, KeepsNoMoreThanWasAliveAtOnce) {
  Recycler recycler;
  recycler.make(DType::Float32, {kCount});
  Tensor larger = recycler.make(DType::Float32, {2 * kCount});
  EXPECT_FALSE(Recycler::release_all());
  larger = {};
  EXPECT_TRUE(Recycler::release_all());
}

TEST(Recycler, MayDieBeforeItsTensors) {
  Tensor tensor = Recycler().make(DType::Float32, {kCount});
  tensor.data<float>()[kCount - 1] = 1;
  tensor = {};
  EXPECT_FALSE(Recycler::release_all());
}

}  // namespace
}  // namespace conrod
