// The functions that `op::Map` applies to each element.
#pragma once

#include <cstdint>
#include <string>

namespace conrod::ir {

/// Operands share one type, which is also the result's, except where noted. Floats narrower than
/// 32 bits compute in float32; integers wrap.
enum class Fn : uint8_t {
  // One operand.
  Cast,     ///< To `Map::to`. Floats truncate toward zero and saturate; NaN becomes 0.
  Bitcast,  ///< To `Map::to`, of the same width.
  Neg,
  Abs,
  Sign,
  Floor,
  Ceil,
  Round,  ///< Ties to even.
  Sqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Sigmoid,
  Softplus,
  Gelu,
  GeluTanh,
  Not,    ///< Logical on Bool, bitwise on integers, as are And, Or and Xor.
  IsNan,  ///< Gives Bool.
  // Two operands.
  Add,
  Sub,
  Mul,
  Div,  ///< Integers truncate toward zero, and give 0 for a divisor of 0, as do Mod and Rem.
  Mod,  ///< Takes the divisor's sign.
  Rem,  ///< Takes the dividend's sign.
  Pow,
  Min,  ///< A NaN in either operand gives NaN, as for Max.
  Max,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Equal,  ///< Gives Bool, as do Less and LessEqual.
  Less,
  LessEqual,
  // Three operands.
  Where,  ///< A Bool, the value where it holds, and the value elsewhere.
};

/// For example "less_equal".
std::string to_string(Fn fn);
int arity(Fn fn);
bool gives_bool(Fn fn);
bool is_commutative(Fn fn);

}  // namespace conrod::ir
