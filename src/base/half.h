// Conversions between float and the two 16-bit floats, which are held as their bits.
#pragma once

#include <bit>
#include <cstdint>

namespace conrod {

inline float from_float16(uint16_t half) {
  const uint32_t sign = (half & 0x8000U) << 16U;
  const uint32_t magnitude = (half & 0x7fffU) << 13U;
  // Scaling moves the exponent's bias, and normalises subnormals on the way.
  const uint32_t finite = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  return std::bit_cast<float>(sign | (magnitude >= 0x0f800000U ? magnitude | 0x7f800000U : finite));
}

/// Rounds to the nearest, ties to even.
inline uint16_t to_float16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffffU;
  // Adding 0.5 leaves the multiple of 2^-24 in the mantissa, rounded by the hardware.
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
  const uint32_t normal = (magnitude - 0x38000000U + 0xfffU + (magnitude >> 13U & 1U)) >> 13U;
  const uint32_t beyond = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const uint32_t finite = magnitude < 0x38800000U ? subnormal : normal;
  return static_cast<uint16_t>((bits >> 16U & 0x8000U) |
                               (magnitude >= 0x47800000U ? beyond : finite));
}

inline float from_bfloat16(uint16_t half) { return std::bit_cast<float>(uint32_t{half} << 16U); }

/// Rounds to the nearest, ties to even.
inline uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
  return static_cast<uint16_t>((nan ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16U & 1U)) >>
                               16U);
}

}  // namespace conrod
