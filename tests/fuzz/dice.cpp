#include "dice.h"

#include <array>
#include <cmath>

#include "reference/evaluate.h"

namespace conrod::fuzz {

int64_t Dice::integer() {
  static constexpr std::array kBits = {4, 6, 8, 12, 16, 20, 24, 30, 31, 32, 39, 40, 48, 61, 62};
  switch (below(8)) {
    case 0: return one_in(2) ? INT64_MAX - below(2) : INT64_MIN + below(2);
    case 1:
    case 2: return ((int64_t{1} << among(kBits)) - below(2)) * (one_in(4) ? -1 : 1);
    case 3: return below(70);
    default: return below(8) - 2;
  }
}

double Dice::real() {
  static constexpr std::array<double, 10> kEdges = {0,    -0.0,  NAN,   INFINITY, -INFINITY,
                                                    3e38, -3e38, 1e-40, 1e-10,    0.5};
  return one_in(2) ? among(kEdges) : static_cast<double>(integer());
}

DType Dice::dtype() {
  static constexpr std::array kCommon = {DType::Float32, DType::Int64,   DType::Int32, DType::Bool,
                                         DType::Float16, DType::Float64, DType::UInt8, DType::Int8};
  return one_in(2) ? among(kCommon) : DType(1 + below(static_cast<int>(DType::Float6E3M2)));
}

Tensor Dice::tensor(DType dtype, const Shape& shape, bool wild) {
  if (dtype == DType::String) {
    const Tensor texts(dtype, shape);
    for (std::string& text : texts.values<std::string>()) text = std::to_string(integer());
    return texts;
  }
  const Tensor numbers(is_float(dtype) ? DType::Float64 : DType::Int64, shape);
  for (int64_t i = 0; i < numbers.count(); ++i) {
    const bool extreme = wild && one_in(3);
    if (is_float(dtype)) {
      numbers.data<double>()[i] = extreme ? real() : static_cast<double>(below(32) - 8) / 8;
    } else {
      numbers.data<int64_t>()[i] = extreme ? integer() : below(3);
    }
  }
  return reference::convert(numbers, dtype);
}

}  // namespace conrod::fuzz
