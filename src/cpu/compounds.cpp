#include "cpu/compounds.h"

namespace conrod::cpu {
namespace {

using ir::Fn;

/// A step of a formula, or nothing once a match has failed.
class Term {
 public:
  Term(const std::vector<plan::Formula::Step>& steps, int number)
      : steps_(steps), number_(number) {}

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }

  /// An operand, if the step applies `fn`.
  Term of(Fn fn, int operand = 0) const {
    const bool applies = *this && step().kind == Kind::Apply && step().fn == fn;
    return {steps_, applies ? step().arguments[operand] : -1};
  }
  /// The first operand, if the step applies `fn` to it and `constant`.
  Term with(Fn fn, float constant) const {
    const Term other = of(fn, 1);
    const bool matches = other && other.step().kind == Kind::Immediate &&
                         other.step().dtype == DType::Float32 &&
                         *other.step().value.data<float>() == constant;
    return {steps_, matches ? of(fn).number_ : -1};
  }
  bool is(const Term& other) const { return *this && number_ == other.number_; }

 private:
  using Kind = plan::Formula::Step::Kind;
  const plan::Formula::Step& step() const { return steps_[number_]; }

  const std::vector<plan::Formula::Step>& steps_;
  int number_;
};

}  // namespace

std::optional<Compound> find_compound(const std::vector<plan::Formula::Step>& steps, int number,
                                      const simd::MapKernels& kernels) {
  const Term last(steps, number);
  for (const int side : {0, 1}) {
    const Term x = last.of(Fn::Mul, side);
    const Term gate = last.of(Fn::Mul, 1 - side);
    if (gate.of(Fn::Sigmoid).is(x)) return Compound{kernels.silu, {x.number()}};
    const Term line = gate.with(Fn::Min, 1).with(Fn::Max, 0);
    if (const Term product = line.of(Fn::Add); product.of(Fn::Mul).is(x)) {
      return Compound{kernels.hard_swish,
                      {x.number(), product.of(Fn::Mul, 1).number(), line.of(Fn::Add, 1).number()}};
    }
  }
  const Term x = last.of(Fn::Where, 2);
  const Term leak = last.of(Fn::Where, 1);
  if (last.of(Fn::Where).with(Fn::Less, 0).is(x) && leak.of(Fn::Mul).is(x))
    return Compound{kernels.leaky_relu, {x.number(), leak.of(Fn::Mul, 1).number()}};
  return std::nullopt;
}

}  // namespace conrod::cpu
