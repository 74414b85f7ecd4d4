#include "ir/scalar.h"

#include <array>

namespace conrod::ir {

std::string to_string(Fn fn) {
  static constexpr std::array kNames = {
      "cast",    "bitcast",  "neg",        "abs",         "sign",  "floor",  "ceil",       "round",
      "sqrt",    "exp",      "log",        "sin",         "cos",   "tan",    "asin",       "acos",
      "atan",    "sinh",     "cosh",       "tanh",        "asinh", "acosh",  "atanh",      "erf",
      "sigmoid", "softplus", "gelu",       "gelu_tanh",   "not",   "is_nan", "add",        "sub",
      "mul",     "div",      "mod",        "rem",         "pow",   "min",    "max",        "and",
      "or",      "xor",      "shift_left", "shift_right", "equal", "less",   "less_equal", "where"};
  static_assert(kNames.size() == static_cast<size_t>(Fn::Where) + 1);
  return kNames.at(static_cast<size_t>(fn));
}

int arity(Fn fn) { return fn < Fn::Add ? 1 : fn < Fn::Where ? 2 : 3; }

bool gives_bool(Fn fn) {
  return fn == Fn::IsNan || fn == Fn::Equal || fn == Fn::Less || fn == Fn::LessEqual;
}

bool is_commutative(Fn fn) {
  return fn == Fn::Add || fn == Fn::Mul || fn == Fn::Min || fn == Fn::Max || fn == Fn::And ||
         fn == Fn::Or || fn == Fn::Xor || fn == Fn::Equal;
}

}  // namespace conrod::ir
