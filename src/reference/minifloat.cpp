#include "reference/minifloat.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace conrod::reference {
namespace {

struct Format {
  enum class Specials : uint8_t {
    Ieee,
    NanAtTop,        ///< The highest magnitude is NaN.
    NanAtMinusZero,  ///< There is one zero.
    None,
  };
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  uint32_t sign() const { return 1U << (exponent_bits + mantissa_bits); }
  uint32_t one() const { return 1U << mantissa_bits; }

  /// The bits of the largest number.
  uint32_t largest() const {
    if (specials == Specials::Ieee) return sign() - one() - 1;
    return sign() - (specials == Specials::NanAtTop ? 2 : 1);
  }
};
using Specials = Format::Specials;

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::Float16: return {5, 10, 15, Specials::Ieee};
    case DType::Float8E4M3FN: return {4, 3, 7, Specials::NanAtTop};
    case DType::Float8E4M3FNUZ: return {4, 3, 8, Specials::NanAtMinusZero};
    case DType::Float8E5M2: return {5, 2, 15, Specials::Ieee};
    case DType::Float8E5M2FNUZ: return {5, 2, 16, Specials::NanAtMinusZero};
    case DType::Float6E2M3: return {2, 3, 1, Specials::None};
    case DType::Float6E3M2: return {3, 2, 3, Specials::None};
    case DType::Float4E2M1: return {2, 1, 1, Specials::None};
    default: fail("{} is not a type that numbers convert to", dtype);
  }
}

// Float8E8M0 is a bare exponent, with no sign and no zero.
constexpr uint32_t kPowerNan = 255;
constexpr int kPowerBias = 127;

uint32_t encode_power(double value) {
  if (!(value > 0) || std::isinf(value)) return kPowerNan;
  int exponent = 0;
  const bool up = std::frexp(value, &exponent) >= 0.75;
  return std::clamp<int>(exponent - (up ? 0 : 1) + kPowerBias, 0, kPowerNan);
}

uint32_t encode_nan(const Format& format, uint32_t sign) {
  switch (format.specials) {
    case Specials::Ieee: return sign | (format.largest() + 1 + format.one() / 2);
    case Specials::NanAtTop: return sign | (format.largest() + 1);
    case Specials::NanAtMinusZero: return format.sign();
    default: return sign ^ format.sign();
  }
}

}  // namespace

double decode_minifloat(DType dtype, uint32_t bits) {
  if (dtype == DType::Float8E8M0) {
    return bits == kPowerNan ? NAN : std::ldexp(1.0, static_cast<int>(bits) - kPowerBias);
  }
  const Format format = format_of(dtype);
  const uint32_t magnitude = bits & (format.sign() - 1);
  const double sign = (bits & format.sign()) != 0 ? -1 : 1;
  if (format.specials == Specials::NanAtMinusZero && bits == format.sign()) return NAN;
  if (magnitude > format.largest()) {
    const bool infinite = format.specials == Specials::Ieee && magnitude == format.largest() + 1;
    return std::copysign(infinite ? INFINITY : NAN, sign);
  }
  const int exponent = static_cast<int>(magnitude / format.one());
  const uint32_t mantissa = magnitude % format.one() + (exponent > 0 ? format.one() : 0);
  return std::ldexp(sign * mantissa, std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

uint32_t encode_minifloat(DType dtype, double value) {
  if (dtype == DType::Float8E8M0) return encode_power(value);
  const Format format = format_of(dtype);
  const uint32_t sign = std::signbit(value) ? format.sign() : 0;
  if (std::isnan(value)) return encode_nan(format, sign);

  const double size = std::min(std::abs(value), 0x1p32);
  const int exponent = std::max(size > 0 ? std::ilogb(size) : INT32_MIN, 1 - format.bias);
  // A mantissa that rounds up to the next power of two carries into the exponent by itself.
  const double mantissa = std::nearbyint(std::ldexp(size, format.mantissa_bits - exponent));
  const uint32_t magnitude =
      (exponent + format.bias - 1) * format.one() + static_cast<uint32_t>(mantissa);

  if (magnitude == 0 && format.specials == Specials::NanAtMinusZero) return 0;
  if (magnitude <= format.largest()) return sign | magnitude;
  if (format.specials == Specials::Ieee) return sign | (format.largest() + 1);
  return format.specials == Specials::None ? sign | format.largest() : encode_nan(format, sign);
}

}  // namespace conrod::reference
