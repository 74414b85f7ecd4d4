#include "lower/operators/conversion.h"

#include <bit>

#include "lower/registry.h"

namespace conrod::lower {
namespace {

/// Float8E8M0 is a bare exponent, so this works on the bits of a Float64.
Expr to_power_of_two(const Call& call, Expr x) {
  constexpr int kMantissaBits = 52;
  constexpr int kBiasDifference = 1023 - 127;
  constexpr int kNan = 255;
  constexpr int64_t kOne = int64_t{1} << kMantissaBits;
  const Shape carries = {kOne - 1, 0, kOne / 2};
  const Expr wide = map(Fn::Abs, cast(x, DType::Float64));
  const Expr carry =
      size(*x.builder, carries[call.choice("round_mode", {"up", "down", "nearest"})]);
  const Expr exponent = map(Fn::ShiftRight, bitcast(wide, DType::Int64) + carry, kMantissaBits);
  const Expr code =
      clamp(exponent - kBiasDifference, 0, call.flag("saturate", true) ? kNan - 1 : kNan);
  return bitcast(cast(where(map(Fn::IsNan, wide), code.like(kNan), code), DType::UInt8),
                 DType::Float8E8M0);
}

/// ONNX leaves a float that is out of range undefined. It becomes 0, as in numpy's ml_dtypes.
Expr to_narrow_integer(Expr x, DType to) {
  const Expr whole = cast(x, DType::Int32);
  const int count = 1 << bits_of(to);
  const int lowest = is_unsigned(to) ? 0 : -count / 2;
  return cast(where(at_least(whole, lowest) & less(whole, lowest + count), whole, 0), to);
}

Expr convert(const Call& call, Expr x, DType to) {
  if (x.dtype() == to) return x;
  if (x.dtype() == DType::String || to == DType::String) return cast_strings(x, to);
  if (to == DType::Float8E8M0) return to_power_of_two(call, x);
  if (is_float(x.dtype()) && is_integer(to) && bits_of(to) < 8) return to_narrow_integer(x, to);
  return call.flag("saturate", true) ? saturating_cast(x, to) : cast(x, to);
}

Exprs cast_node(Call& call) { return {convert(call, call.input(0), call.dtype("to"))}; }
Exprs cast_like(Call& call) { return {convert(call, call.input(0), call.input(1).dtype())}; }
Exprs bitcast_node(Call& call) { return {bitcast(call.input(0), call.dtype("to"))}; }

/// Codes are packed in groups, each of which is a number in base `radix` that takes `bits`.
struct Packing {
  int64_t radix;
  Shape place_values;
  int bits;

  int64_t group() const { return std::ssize(place_values); }
};

Packing read_packing(const Call& call) {
  const bool plain = call.has("bits");
  CONROD_CHECK(!plain || call.positive("bits") <= 8, "a code has more than 8 bits");
  Packing packing{plain ? int64_t{1} << call.integer("bits") : call.positive("radix")};
  CONROD_CHECK(packing.radix > 1, "the radix is 1");
  int64_t limit = 1;
  for (int64_t left = plain ? 1 : call.positive("group_size"); left > 0; --left) {
    packing.place_values.push_back(limit);
    CONROD_CHECK(!__builtin_mul_overflow(limit, packing.radix, &limit), "a group is too large");
  }
  packing.bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(limit - 1)));
  return packing;
}

/// Cuts the last axis into `count` runs of `length`, dropping what is over or adding zeros.
Expr runs_of(Expr x, const Dim& count, int64_t length) {
  const int last = x.rank() - 1;
  const Expr padded = pad(x, last, 0, max(count * length - x.dim(last), 0));
  return replace_axes(slice(padded, last, 0, count * length), last, last + 1, {count, length});
}

Expr sum_last(Expr x) { return squeeze(reduce(Reduction::Sum, x, {x.rank() - 1}), x.rank() - 1); }
Expr merge_last(Expr x) { return merge_axes(x, x.rank() - 2, x.rank()); }

/// Reads a stream of numbers of `from` bits as `count` numbers of `to` bits.
Expr recut(Expr x, int from, int to, const Dim& count) {
  const Expr bits = runs_of(merge_last(split_bits(x, 1, from)), count, to);
  return sum_last(map(Fn::ShiftLeft, bits, positions(bits, bits.rank() - 1)));
}

Exprs pack(Call& call) {
  const Packing packing = read_packing(call);
  const DType word = call.dtype("output_type", DType::UInt8);
  const int last = call.input(0).rank() - 1;
  const int axis = call.axis(last + 1, -1);
  const Expr codes = move_axis(cast(call.input(0), DType::Int64), axis, last);
  const Dim groups = divide_up(codes.dim(last), packing.group());
  const Expr places = sizes(call.builder(), ir::to_dims(packing.place_values));
  const Expr words = recut(sum_last(runs_of(codes, groups, packing.group()) * places), packing.bits,
                           bits_of(word), divide_up(groups * packing.bits, bits_of(word)));
  return {move_axis(cast(words, word), last, axis)};
}

Exprs unpack(Call& call) {
  const Packing packing = read_packing(call);
  const Expr x = call.input(0);
  const int last = x.rank() - 1;
  const int axis = call.axis(x.rank(), -1);
  const Dim count = call.size(1, kSizeBounds);
  const Dim groups = divide_up(count, packing.group());
  call.builder().require(x.dim(axis), Relation::Equal,
                         divide_up(groups * packing.bits, bits_of(x.dtype())),
                         "it has {} words where its count needs {}");
  const Expr words = move_axis(cast(x, DType::Int64), axis, last);
  const Expr numbers = unsqueeze(recut(words, bits_of(x.dtype()), packing.bits, groups), last + 1);
  const Expr digits = numbers / sizes(call.builder(), ir::to_dims(packing.place_values)) %
                      size(call.builder(), packing.radix);
  return {move_axis(cast(slice(merge_last(digits), last, 0, count), DType::UInt8), last, axis)};
}

}  // namespace

Expr saturating_cast(Expr x, DType to) {
  const double largest = to == DType::Float8E4M3FN                                ? 448
                         : to == DType::Float8E4M3FNUZ                            ? 240
                         : to == DType::Float8E5M2 || to == DType::Float8E5M2FNUZ ? 57344
                                                                                  : 0;
  return cast(largest > 0 ? clamp(widen(x), -largest, largest) : x, to);
}

Expr bitcast(Expr x, DType to) {
  CONROD_CHECK(bits_of(x.dtype()) == bits_of(to) && to != DType::String,
               "{} and {} differ in width", x.dtype(), to);
  return x.apply(op::Map{Fn::Bitcast, to});
}

Expr split_bits(Expr x, int bits, int count) {
  const Expr shifts = cast(iota(*x.builder, count) * bits, x.dtype());
  return map(Fn::ShiftRight, unsqueeze(x, x.rank()), shifts) & ((1 << bits) - 1);
}

Operators conversion_operators() {
  return {
      {"BitCast", bitcast_node}, {"Cast", cast_node, "To and from strings on the host"},
      {"CastLike", cast_like},   {"Pack", pack},
      {"Unpack", unpack},
  };
}

}  // namespace conrod::lower
