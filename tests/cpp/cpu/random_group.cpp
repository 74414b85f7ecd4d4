#include "cpu/random_group.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/backend.h"
#include "cpu/tactics.h"
#include "cpu/words.h"
#include "ir/infer.h"
#include "reference/evaluate.h"

namespace conrod::cpu {
namespace {

using ir::Fn;
using Kind = plan::Formula::Step::Kind;

/// Memory in which every float is a NaN, so that a stray read shows.
Tensor poisoned(DType dtype, int64_t count) {
  Tensor memory(dtype, {count});
  std::memset(memory.data(), 0xFF, memory.byte_size());
  return memory;
}

/// The gaps are compared too, so that a stray write shows.
testing::AssertionResult matches(const Tensor& actual, const Tensor& expected, float tolerance) {
  if (actual.dtype() != DType::Float32) {
    return testing::AssertionResult(actual.bytes() == expected.bytes());
  }
  const float* want = expected.data<float>();
  const float* got = actual.data<float>();
  float scale = 1;
  for (int64_t i = 0; i < expected.count(); ++i) {
    if (std::isfinite(want[i])) scale = std::max(scale, std::abs(want[i]));
  }
  for (int64_t i = 0; i < expected.count(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    if (std::abs(got[i] - want[i]) <= tolerance * scale) continue;
    return testing::AssertionFailure() << got[i] << " for " << want[i] << " at offset " << i;
  }
  return testing::AssertionSuccess();
}

const std::vector<std::shared_ptr<Machine>>& machines() {
  static const auto all = [] {
    std::vector<std::shared_ptr<Machine>> made;
    for (const simd::Isa isa : available_isas()) {
      made.push_back(std::make_shared<Machine>(isa, std::array{1, 3, 2, 5}[made.size()]));
    }
    for (const simd::Isa isa : available_isas()) {
      if (available_dots(isa).size() < 2) continue;
      made.emplace_back(std::make_shared<Machine>(isa, 1))->dot = simd::Dot::Widening;
    }
    if (const auto* halves = fast_halves(available_isas().back())) {
      // Intel's processors can run the vector kernels too, which only AMD's are given.
      for (const simd::Isa isa : available_isas()) {
        if (isa < simd::Isa::Avx512) continue;
        made.emplace_back(std::make_shared<Machine>(isa, 2))->halves = halves;
      }
    }
    return made;
  }();
  return all;
}

}  // namespace

int64_t RandomGroup::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % (high - low + 1));
}

Shape RandomGroup::shape(int rank, int64_t most) {
  Shape sizes(rank);
  for (int64_t& size : sizes) size = between(1, most);
  return sizes;
}

Shape RandomGroup::thinned(Shape shape) {
  for (int64_t& size : shape) size = one_in(2) ? 1 : size;
  return shape;
}

RandomGroup::Stored RandomGroup::store(const Shape& shape, Layout layout, DType dtype) {
  const int rank = static_cast<int>(shape.size());
  const bool pixels = layout == Layout::ChannelsLast;
  ir::Axes order = pixels ? plan::channels_last(rank) : plan::row_major(rank);
  const bool dense = layout == Layout::Dense;
  if (!pixels && !dense && one_in(2)) {
    const int free = layout == Layout::Rows ? rank - 1 : rank;
    for (int i = free - 1; i > 0; --i) std::swap(order[i], order[between(0, i)]);
  }
  Shape strides(rank);
  int64_t count = layout == Layout::Any && one_in(8) ? 2 : 1;
  int64_t first = between(0, 3);
  for (int i = rank - 1; i >= 0; --i) {
    const int axis = order[i];
    strides[axis] = shape[axis] == 1 ? 0 : count;
    if (layout == Layout::Any && one_in(10)) {
      first += strides[axis] * (shape[axis] - 1);
      strides[axis] *= -1;
    }
    count *= shape[axis];
    if ((!pixels || i == rank - 1) && !dense && one_in(4)) count += between(1, 9);
  }
  Stored stored{
      {dtype, ir::to_dims(shape), ir::to_dims(strides)}, poisoned(dtype, count + 3), {first}};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t known = std::ssize(stored.offsets);
    stored.offsets.resize(known * shape[axis]);
    int64_t* offsets = stored.offsets.data();
    for (int64_t i = known; i < known * shape[axis]; ++i)
      offsets[i] = offsets[i - known] + strides[axis];
  }
  return stored;
}

void RandomGroup::input(const Shape& shape, Layout layout, bool constant, DType dtype,
                        int64_t limit) {
  Stored stored = store(shape, layout, dtype);
  Tensor values(DType::Float32, {std::ssize(stored.offsets)});
  for (float& value : values.values<float>()) {
    value = is_float(dtype) ? static_cast<float>(random_()) / 0x1p31F - 1
                            : static_cast<float>(between(-limit, std::max<int64_t>(limit - 1, 0)));
  }
  if (coarse_ && is_float(dtype)) values = reference::convert(values, DType::BFloat16);
  values = reference::convert(values, dtype);
  const int64_t size = size_of(dtype);
  for (const char* from = values.data<char>(); const int64_t offset : stored.offsets) {
    std::memcpy(stored.memory.data<char>() + offset * size, std::exchange(from, from + size), size);
  }
  if (constant) stored.operand.constant = Tensor(dtype, {1}, stored.first(), stored.memory.owner());
  group_.inputs.push_back(stored.operand);
  inputs_.push_back(std::move(stored));
}

void RandomGroup::spoil(int input) {
  const Stored& stored = inputs_[input];
  for (int64_t count = between(1, 3); count > 0; --count) {
    stored.memory.data<float>()[stored.offsets[between(0, std::ssize(stored.offsets) - 1)]] =
        pick({NAN, INFINITY, -INFINITY});
  }
}

void RandomGroup::roughen() {
  const Stored& stored = inputs_.back();
  const DType dtype = stored.memory.dtype();
  const Tensor edges = reference::convert(
      Tensor::of<float>({10}, {0, -0.F, 1, -1, 70, 3e9F, NAN, -NAN, INFINITY, -INFINITY}), dtype);
  const int64_t size = size_of(dtype);
  for (const int64_t offset : stored.offsets) {
    if (one_in(2)) continue;
    std::memcpy(stored.memory.data<char>() + offset * size,
                edges.data<char>() + between(0, edges.count() - 1) * size, size);
  }
}

void RandomGroup::anchor(const ir::Op& op) {
  std::vector<ir::Type> types;
  for (const plan::Operand& input : group_.inputs) types.push_back({input.dtype, input.shape});
  const ir::Type result = ir::infer(op, types).types[0];
  group_.anchor = op;
  has_positions_ = op.is<ir::op::TopK>();
  group_.anchor_inputs = static_cast<int>(types.size());
  shape_ = ir::evaluate(result.shape);
  add_step({Kind::Anchor, result.dtype});
}

int RandomGroup::add_step(plan::Formula::Step step) {
  group_.formula.steps.push_back(std::move(step));
  return static_cast<int>(group_.formula.steps.size()) - 1;
}

int RandomGroup::load(DType dtype) {
  // Kernels have short cuts for a bias and for a residual, so those must come often.
  const int rank = static_cast<int>(shape_.size());
  const bool pixels = group_.anchored<ir::op::Conv>() != nullptr;
  Shape shape = one_in(3) ? thinned(shape_) : shape_;
  if (rank > 0 && one_in(3)) {
    for (int axis = 0; axis < rank; ++axis)
      shape[axis] = axis == (pixels ? 1 : rank - 1) ? shape_[axis] : 1;
  }
  input(shape, pixels && !one_in(4) ? Layout::ChannelsLast : Layout::Any, false, dtype);
  group_.inputs.back().shape = ir::to_dims(shape_);
  return add_step({Kind::Load, dtype, static_cast<int>(inputs_.size()) - 1});
}

int RandomGroup::immediate(float value) {
  return add_step(
      {.kind = Kind::Immediate, .dtype = DType::Float32, .value = Tensor::scalar(value)});
}

int RandomGroup::apply(Fn fn, std::vector<int> arguments, DType dtype) {
  return add_step(
      {.kind = Kind::Apply, .dtype = dtype, .fn = fn, .arguments = std::move(arguments)});
}

void RandomGroup::epilogue() {
  int x = static_cast<int>(group_.formula.steps.size()) - 1;
  for (int64_t count = between(0, 4); count > 0; --count) {
    switch (between(0, 11)) {
      case 0:
      case 1: x = apply(Fn::Max, {x, immediate(pick({0.F, 0.5F}))}); break;
      case 2: x = apply(Fn::Min, {immediate(pick({0.25F, 6.F})), x}); break;
      case 3: x = apply(Fn::Mul, {x, apply(Fn::Sigmoid, {x})}); break;
      case 4: x = apply(Fn::Sub, {load(), x}); break;
      case 5: x = apply(Fn::Add, {x, x}); break;
      case 6: x = apply(Fn::Asinh, {x}); break;  // which only the reference has
      default: x = apply(Fn::Add, {x, load()});
    }
  }
  if (one_in(20)) apply(Fn::IsNan, {x}, DType::Bool);
}

void RandomGroup::check(Layout output, std::map<std::string, int>& tactics_run) {
  Stored result = store(shape_, output, group_.formula.steps.back().dtype);
  group_.outputs = {result.operand};
  std::optional<Stored> positions;
  if (has_positions_) {
    positions = store(shape_, output, DType::Int64);
    group_.outputs.push_back(positions->operand);
  }
  const auto outputs = [&] {
    std::vector<void*> addresses = {result.first()};
    if (positions) addresses.push_back(positions->first());
    return addresses;
  };
  SCOPED_TRACE(plan::signature(group_));
  std::vector<void*> inputs;
  for (const Stored& input : inputs_) inputs.push_back(input.first());
  plan::evaluate(group_, {}, inputs, outputs());
  const Tensor expected = result.memory;
  const Tensor expected_positions = positions ? positions->memory : Tensor();

  static const auto queue = make_backend({.threads = 1})->make_queue();
  for (const auto& machine : machines()) {
    if (machine->dot && machine->dot != available_dots(machine->isa).back() &&
        !multiplies_bytes(group_))
      continue;
    plan::WeightStore weights;
    const ir::Binding typical;
    std::vector<plan::Tactic> tactics = ranked_tactics(machine, weights, group_, typical);
    tactics.pop_back();
    for (const plan::Tactic& tactic : tactics) {
      if (machine->halves != nullptr && !(coarse_ && tactic.name.ends_with("bf16"))) continue;
      const auto kernel = tactic.make();
      const auto launch = kernel->bind({}, *queue);
      const Tensor workspace = poisoned(DType::UInt8, launch->workspace_bytes());
      result.memory = poisoned(expected.dtype(), expected.count());
      if (positions) positions->memory = poisoned(DType::Int64, expected_positions.count());
      plan::Arguments arguments{inputs, outputs(), workspace.data()};
      for (int i = 0; i < std::ssize(inputs); ++i) {
        if (kernel->holds(i)) arguments.inputs[i] = nullptr;
      }
      launch->run(arguments, *queue);
      // Rounding moves each weight of a mean by at most 2^-8 of itself, and the values are below 1.
      const float tolerance = tactic.name == "attention bf16" ? 0x1p-8F : 1e-4F;
      const bool exact = tactic.name == "mixed" || tactic.name == "top";
      ASSERT_TRUE(matches(result.memory, expected, exact ? 0 : tolerance))
          << tactic.name << " on " << name_of(machine->isa);
      ASSERT_TRUE(!positions || matches(positions->memory, expected_positions, 0)) << tactic.name;
      ++tactics_run[tactic.name];
    }
  }
}

Shape lopsided(RandomGroup& group, int rank) {
  Shape shape = group.shape(rank, 5);
  if (rank > 0) shape[group.between(0, rank - 1)] = group.between(1, group.pick({40, 600}));
  return shape;
}

void check_groups(int count, plan::Demand::Layout output, const std::vector<std::string>& tactics,
                  FunctionRef<void(RandomGroup&)> make) {
  std::map<std::string, int> tactics_run;
  for (int seed = 0; seed < count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RandomGroup group(seed);
    make(group);
    ASSERT_NO_FATAL_FAILURE(group.check(output, tactics_run));
  }
  for (const std::string& name : tactics) EXPECT_GT(tactics_run[name], count / 20) << name;
}

}  // namespace conrod::cpu
