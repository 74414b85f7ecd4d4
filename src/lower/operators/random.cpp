// Random operators. The host draws uniform numbers, and core operations shape them.
#include <atomic>
#include <bit>
#include <numbers>

#include "base/system.h"
#include "lower/registry.h"
#include "lower/scope.h"
#include "lower/sequence.h"

namespace conrod::lower {
namespace {

/// SplitMix64's step and its mixing function.
constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

uint64_t mix(uint64_t z) {
  z = (z ^ z >> 30U) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27U) * 0x94d049bb133111eb;
  return z ^ z >> 31U;
}

uint64_t seed_of(const Call& call) {
  static std::atomic<uint64_t> streams = 0;
  if (call.has("seed")) return mix(std::bit_cast<uint32_t>(call.real("seed")));
  return mix(std::bit_cast<uint64_t>(now())) + mix(++streams);
}

/// Float64 numbers from 0 up to 1. Each run draws new ones, in an order that a seed fixes.
Expr uniform(const Call& call, const Dims& shape) {
  const auto position = call.scope().frame().streams->position_of(call.node());
  const auto draw = [position, seed = seed_of(call)](const Data& inputs,
                                                     const ir::Binding&) -> Data {
    const std::span<int64_t> sizes = as_tensor(inputs[0]).values<int64_t>();
    const Tensor numbers(DType::Float64, Shape(sizes.begin(), sizes.end()));
    uint64_t at = seed + position->fetch_add(numbers.count() * kStep);
    for (double& number : numbers.values<double>()) {
      number = static_cast<double>(mix(at += kStep) >> 11U) * 0x1p-53;
    }
    return {numbers};
  };
  const op::Host work{
      "random", std::make_shared<ir::HostFunction>(draw), {{DType::Float64, shape}}, false};
  return sizes(call.builder(), shape).apply(work);
}

ir::Type wanted_type(Call& call) {
  if (!call.has(0))
    return {call.dtype("dtype", DType::Float32), ir::to_dims(call.integers("shape"))};
  return {call.dtype("dtype", call.input(0).dtype()), call.input(0).shape()};
}

Exprs random_uniform(Call& call) {
  const ir::Type type = wanted_type(call);
  const double low = call.real("low", 0);
  return {cast(uniform(call, type.shape) * (call.real("high", 1) - low) + low, type.dtype)};
}

/// By Box and Muller's transform.
Exprs random_normal(Call& call) {
  const ir::Type type = wanted_type(call);
  const Expr pairs = uniform(call, joined({2}, type.shape));
  const Expr radius = map(Fn::Sqrt, map(Fn::Log, -pick(pairs, 0, 0) + 1) * -2);
  const Expr normal = radius * map(Fn::Cos, pick(pairs, 0, 1) * (2 * std::numbers::pi));
  return {cast(normal * call.real("scale", 1) + call.real("mean", 0), type.dtype)};
}

Exprs bernoulli(Call& call) {
  const ir::Type type = wanted_type(call);
  return {cast(less(uniform(call, type.shape), cast(call.input(0), DType::Float64)), type.dtype)};
}

/// A sample's class is the number of running totals that its draw has passed.
Exprs multinomial(Call& call) {
  const Expr x = cast(call.input(0), DType::Float64);
  expect_rank(x, 2, "the input");
  const Expr totals = unsqueeze(x.apply(op::Softmax{1}).apply(op::Accumulate{1}), 1);
  const Expr draws = uniform(call, {x.dim(0), call.positive("sample_size", 1), 1});
  const Expr passed = at_most(totals, draws * slice(totals, 2, x.dim(1) - 1, 1));
  return {squeeze(reduce(Reduction::Sum, cast(passed, call.dtype("dtype", DType::Int32)), {2}), 2)};
}

Exprs dropout(Call& call) {
  const Expr x = call.input(0);
  if (!call.has(2) || known_sizes(call.input(2)) == Dims{0}) {
    const DType mask = call.opset() < 10 ? x.dtype() : DType::Bool;
    return {x, broadcast_to(scalar(call.builder(), 1, mask), x.shape())};
  }
  const Expr draws = uniform(call, x.shape());
  const Expr given = call.has(1) ? cast(call.scalar(1), DType::Float64) : draws.like(0.5);
  const Expr ratio = where(call.scalar(2), given, 0);
  const Expr kept = at_least(draws, ratio);
  return {where(kept, x / cast(-ratio + 1, x.dtype()), 0), kept};
}

constexpr std::string_view kDrawn = "Drawn on the host";

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", bernoulli, kDrawn},
      {"Dropout", dropout, "Drawn on the host when training"},
      {"Multinomial", multinomial, kDrawn},
      {"RandomNormal", random_normal, kDrawn},
      {"RandomNormalLike", random_normal, kDrawn},
      {"RandomUniform", random_uniform, kDrawn},
      {"RandomUniformLike", random_uniform, kDrawn},
  };
}

}  // namespace conrod::lower
