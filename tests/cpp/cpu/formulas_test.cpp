// Formulas, and the tactics for any type of number, against the reference operations, on seeded
// random groups.
#include <gtest/gtest.h>

#include "cpu/random_group.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;
using ir::Fn;
using Layout = RandomGroup::Layout;

int random_truth(RandomGroup& group, int x) {
  const int test =
      group.apply(group.pick({Fn::Less, Fn::LessEqual, Fn::Equal}), {x, group.load()}, DType::Bool);
  if (group.one_in(2)) return group.apply(Fn::Not, {test}, DType::Bool);
  return group.apply(group.pick({Fn::And, Fn::Or, Fn::Xor}), {test, group.load(DType::Bool)},
                     DType::Bool);
}

/// Hard swish or leaky ReLU, or something that only looks like one.
int random_activation(RandomGroup& group, int x) {
  using enum Fn;
  const auto mostly = [&](int step) { return group.one_in(6) ? group.load() : step; };
  const auto near = [&](float number) { return group.immediate(group.one_in(6) ? 0.5F : number); };
  const int scaled = group.apply(Mul, {mostly(x), mostly(group.immediate(1.5F))});
  if (group.one_in(2)) {
    return group.apply(Where, {group.apply(Less, {mostly(x), near(0)}, DType::Bool), scaled, x});
  }
  const int line = group.apply(Add, {scaled, mostly(group.immediate(0.25F))});
  const int gate = group.apply(Min, {group.apply(Max, {line, near(0)}), near(1)});
  return group.one_in(2) ? group.apply(Mul, {x, gate}) : group.apply(Mul, {gate, x});
}

int random_function(RandomGroup& group, int x) {
  using enum Fn;
  switch (group.between(0, 5)) {
    case 5: return random_activation(group, x);
    case 0: return group.apply(group.pick({Add, Sub, Mul, Div, Min, Max, Pow}), {x, group.load()});
    case 1: return group.apply(Pow, {x, group.immediate(group.pick({2.F, 3.F, 0.5F}))});
    case 2: return group.apply(Where, {random_truth(group, x), x, group.immediate(2)});
    case 3: {
      const DType dtype =
          group.pick({DType::Bool, DType::UInt8, DType::Int8, DType::Int32, DType::Int64});
      return group.apply(Mul, {group.apply(Cast, {group.load(dtype)}), x});
    }
    default:
      return group.apply(group.pick({Neg, Abs, Floor, Ceil, Round, Sqrt, Exp, Log, Sin, Cos, Tanh,
                                     Erf, Sigmoid, Softplus, Gelu, GeluTanh}),
                         {x});
  }
}

TEST(CpuTactics, Elementwise) {
  check_groups(500, Layout::Any, {"elementwise"}, [](RandomGroup& group) {
    group.set_shape(group.one_in(20) ? group.shape(2, 700)
                                     : lopsided(group, group.pick({0, 1, 2, 3, 4})));
    const int x = group.load();
    if (group.one_in(3)) group.spoil(0);
    if (group.one_in(8)) {
      random_truth(group, x);
    } else {
      random_function(group, x);
      group.epilogue();
    }
  });
}

DType number_type(RandomGroup& group) {
  using enum DType;
  return group.pick({Float32, Float32, Int32, Int64, Int8, UInt8, Int16, UInt32, UInt64, Float64});
}

int rough_load(RandomGroup& group, DType dtype) {
  const int step = group.load(dtype);
  group.roughen();
  return step;
}

/// Adds casts, each followed by a function of its own type. The first is to an integer.
void add_mixed_steps(RandomGroup& group, int x) {
  using enum Fn;
  DType dtype = group.pick({DType::Int16, DType::Int32, DType::Int64, DType::UInt64});
  for (int64_t count = group.between(1, 3); count > 0; --count, dtype = number_type(group)) {
    x = group.apply(Cast, {x}, dtype);
    const int y = rough_load(group, dtype);
    if (group.one_in(4)) {
      const int test = group.apply(group.pick({Less, LessEqual, Equal}), {x, y}, DType::Bool);
      x = group.apply(Not, {test}, DType::Bool);
      if (group.one_in(2)) x = group.apply(Where, {x, y, rough_load(group, dtype)}, dtype);
    } else if (group.one_in(5)) {
      x = group.apply(group.pick({Neg, Abs, Sign, Round, Sqrt}), {x}, dtype);
    } else if (is_integer(dtype) && group.one_in(3)) {
      x = group.apply(group.pick({And, Or, Xor, ShiftLeft, ShiftRight}), {x, y}, dtype);
    } else {
      x = group.apply(group.pick({Add, Sub, Mul, Div, Mod, Rem, Min, Max}), {x, y}, dtype);
    }
  }
  // The sign of a NaN is not fixed, and only Float32 results are compared as numbers.
  group.apply(Cast, {x}, group.pick({DType::Float32, DType::Int64, DType::Int32, DType::Bool}));
}

TEST(CpuTactics, MixedTypes) {
  check_groups(400, Layout::Any, {"mixed"}, [](RandomGroup& group) {
    group.set_shape(group.one_in(20) ? group.shape(2, 300)
                                     : lopsided(group, group.pick({0, 1, 2, 3})));
    add_mixed_steps(group, rough_load(group, group.one_in(8) ? DType::Bool : number_type(group)));
  });
}

TEST(CpuTactics, FormulasOnSizes) {
  check_groups(60, Layout::Any, {"mixed"}, [](RandomGroup& group) {
    const Shape shape = group.shape(group.pick({0, 1, 2}), 4);
    const ir::Dims values = ir::to_dims(group.shape(static_cast<int>(element_count(shape)), 99));
    group.anchor(group.pick<ir::Op>({op::Sizes{DType::Int32, shape, values},
                                     op::Sizes{DType::Int64, shape, values},
                                     op::Iota{group.between(1, 2000)}}));
    if (!group.one_in(4)) add_mixed_steps(group, 0);
  });
}

TEST(CpuTactics, IntegerReductions) {
  check_groups(200, Layout::Any, {"reduce integers"}, [](RandomGroup& group) {
    using enum op::Reduce::Kind;
    using enum DType;
    const int rank = group.pick({1, 2, 3});
    const DType dtype = group.pick({Bool, Int8, UInt8, Int32, Int64, UInt64});
    group.input(lopsided(group, rank), Layout::Any, false, dtype, 50);
    if (group.one_in(2)) group.roughen();
    const int64_t axis = group.between(0, rank - 1);
    ir::Axes axes;
    for (int other = 0; other < rank; ++other) {
      if (other == axis || group.one_in(3)) axes.push_back(other);
    }
    group.anchor(op::Reduce{
        dtype == Bool ? group.pick({Min, Max}) : group.pick({Sum, Mean, Product, Min, Max}), axes});
    if (group.one_in(3)) add_mixed_steps(group, 0);
  });
}

TEST(CpuTactics, TopK) {
  check_groups(200, Layout::Any, {"top"}, [](RandomGroup& group) {
    const int rank = group.pick({1, 2, 3});
    const auto axis = static_cast<int>(group.between(0, rank - 1));
    Shape shape = group.shape(rank, 5);
    shape[axis] = group.between(1, group.pick({5, 100, 1500}));
    group.input(shape, Layout::Any, false, number_type(group), 1000);
    if (!group.one_in(3)) group.roughen();
    const int64_t most = std::min(shape[axis], group.pick<int64_t>({4, 1500}));
    group.anchor(op::TopK{axis, group.between(1, most), group.one_in(2)});
  });
}

}  // namespace
}  // namespace conrod::cpu
