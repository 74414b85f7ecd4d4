#include "reference/spares.h"

#include <gtest/gtest.h>

namespace conrod::reference {
namespace {

TEST(Spares, LendATensorAgainOnlyOnceNothingHoldsIt) {
  Spares spares;
  Tensor tensor;
  spares.lend(DType::Float32, {2, 3}, tensor);
  const void* first = tensor.data();
  Tensor view = tensor.reshaped({6});
  spares.lend(DType::Float32, {2, 3}, tensor);
  EXPECT_NE(tensor.data(), first);
  release(view);
  spares.lend(DType::Float32, {2, 3}, view);
  EXPECT_EQ(view.data(), first);
}

TEST(Spares, KeepOnlySoManyAndSoMuch) {
  for (const int64_t bytes : {1, 1'000'000}) {
    Spares spares;
    Tensor tensor;
    spares.lend(DType::UInt8, {bytes}, tensor);
    const std::weak_ptr<const void> first = tensor.owner();
    for (int64_t more = 1; more <= (bytes == 1 ? 256 : 64); ++more) {
      spares.lend(DType::UInt8, {bytes + more}, tensor);
    }
    EXPECT_TRUE(first.expired());
  }
}

}  // namespace
}  // namespace conrod::reference
