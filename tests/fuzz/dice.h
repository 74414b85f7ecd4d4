// Seeded choices that favour the values at which programs break.
#pragma once

#include <cstdint>
#include <iterator>
#include <random>

#include "base/tensor.h"

namespace conrod::fuzz {

class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  int64_t below(int64_t bound) { return static_cast<int64_t>(engine_() >> 4U) % bound; }
  bool one_in(int64_t chances) { return below(chances) == 0; }
  /// `items` must not be empty.
  template <class Items>
  auto& among(Items& items) {
    return *std::next(std::begin(items), below(std::ssize(items)));
  }

  int64_t integer();
  double real();
  DType dtype();
  /// Small values, which serve as indices and sizes too. `wild` mixes in extreme ones.
  Tensor tensor(DType dtype, const Shape& shape, bool wild);

 private:
  std::minstd_rand engine_;
};

}  // namespace conrod::fuzz
