// Fourier transforms as matrix products, and the windows and filters that go with them.
#include <cmath>
#include <numbers>

#include "lower/registry.h"

namespace conrod::lower {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
/// A longer transform is split into shorter ones, if its length has factors.
constexpr int64_t kLongestDirect = 512;

/// A null imaginary part is zero.
struct Complex {
  Expr re;
  Expr im;

  template <class Change>
  Complex with(const Change& change) const {
    return {change(re), im ? change(im) : im};
  }
};

Complex multiply(const Complex& a, const Complex& b, Expr (*times)(Expr, Expr)) {
  if (!a.im) return {times(a.re, b.re), times(a.re, b.im)};
  return {times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re)};
}

Expr real_steps(ir::Builder& builder, const Dim& count, int trailing = 0) {
  return cast(iota(builder, count, trailing), DType::Float64);
}

/// [rows, columns]: the `length`th root of unity to the power of row times column.
Complex roots(Expr like, const Dim& rows, const Dim& columns, const Dim& length, double sign) {
  ir::Builder& builder = *like.builder;
  const Expr steps = real_steps(builder, length);
  const Expr angles = steps * (sign * kTurn) / steps.like(length);
  const Expr powers = iota(builder, rows, 1) * iota(builder, columns) % size(builder, length);
  // Exact zeros keep a real signal's last bin real, so that its phase is not noise.
  const auto table = [&](Fn fn) {
    const Expr values = map(fn, angles);
    return gather(cast(where(greater(map(Fn::Abs, values), 1e-14), values, 0), like.dtype()), 0,
                  powers);
  };
  return {table(Fn::Cos), table(Fn::Sin)};
}

int64_t middle_factor(int64_t length) {
  auto factor = static_cast<int64_t>(std::sqrt(length));
  while (length % factor != 0) --factor;
  return factor;
}

/// The first `bins` of the transform along the last axis.
Complex transform(const Complex& x, const Dim& bins, double sign) {
  const Dim length = x.re.dim(-1);
  const bool is_long = length.is_constant() && length.value() > kLongestDirect;
  const int64_t rows = is_long ? middle_factor(length.value()) : 1;
  if (rows == 1) return multiply(x, roots(x.re, length, bins, length, sign), matmul);
  // Cooley and Tukey: transform the columns, turn them, and transform the rows.
  const int last = x.re.rank() - 1;
  const Dim columns = length / rows;
  const auto as_columns = [&](Expr part) {
    return transpose_matrix(replace_axes(part, last, last + 1, {rows, columns}));
  };
  const Complex turned =
      multiply(transform(x.with(as_columns), rows, sign), roots(x.re, columns, rows, length, sign),
               [](Expr a, Expr b) { return a * b; });
  return transform(turned.with(transpose_matrix), columns, sign).with([&](Expr part) {
    return slice(merge_axes(transpose_matrix(part), last, last + 2), last, 0, bins);
  });
}

/// Takes the last axis, of 1 or 2, as the parts of a number.
Complex parts_of(Call& call, Expr x) {
  const int last = x.rank() - 1;
  const int64_t count = call.known(x.dim(last));
  CONROD_CHECK(count == 1 || count == 2, "the last axis has {} elements, not 1 or 2", count);
  return {pick(widen(x), last, 0), count == 2 ? pick(widen(x), last, 1) : Expr()};
}

/// Crops the last axis, or fills it with zeros.
Expr fit(Expr x, const Dim& length) {
  const int last = x.rank() - 1;
  return slice(pad(x, last, 0, max(length - x.dim(last), 0)), last, 0, length);
}

/// The bins that a real signal's spectrum leaves out mirror those between its first and last.
Expr real_inverse(const Complex& half, const Dim& length) {
  const Expr twice = iota(*half.re.builder, length / 2 + 1) * 2;
  const Expr alone = equal(twice, 0) | equal(twice, twice.like(length));
  const Expr weights = where(alone, half.re.like(1), 2);
  const auto weighted = [&](Expr part) { return fit(fit(part, length / 2 + 1) * weights, length); };
  return transform(half.with(weighted), length, 1).re;
}

Exprs dft(Call& call) {
  const Expr input = call.input(0);
  const int last = input.rank() - 1;
  const int axis = checked_axis(
      call.has(2) ? call.known_int(2) : call.integer("axis", call.opset() < 20 ? 1 : -2),
      input.rank());
  CONROD_CHECK(axis < last, "the last axis holds the parts of a number, not a signal");
  const bool inverse = call.flag("inverse");
  const bool onesided = call.flag("onesided");
  const Dim length = call.has(1)           ? call.size(1, {1, ir::kMaxSize})
                     : inverse && onesided ? (input.dim(axis) - 1) * 2
                                           : input.dim(axis);
  // The added axis makes even a single signal a matrix.
  const Complex x = parts_of(call, unsqueeze(move_axis(input, axis, last - 1), 0));
  Expr y;
  if (inverse && onesided) {
    y = unsqueeze(real_inverse(x, length), last + 1);
  } else {
    const Complex fitted = x.with([&](Expr part) { return fit(part, length); });
    const Complex spectrum =
        transform(fitted, onesided ? length / 2 + 1 : length, inverse ? 1 : -1);
    y = stack({spectrum.re, spectrum.im}, last + 1);
  }
  if (inverse) y = y / y.like(length);
  return {cast(move_axis(squeeze(y, 0), last - 1, axis), input.dtype())};
}

Exprs stft(Call& call) {
  ir::Builder& builder = call.builder();
  const Expr signal = call.input(0).rank() == 2 ? unsqueeze(call.input(0), 2) : call.input(0);
  expect_rank(signal, 3, "the signal");
  const Dim hop = call.size(1, {1, ir::kMaxSize});
  const Dim length = call.has(2)   ? call.input(2).count()
                     : call.has(3) ? call.size(3, {1, ir::kMaxSize})
                                   : signal.dim(1);
  builder.require(1, Relation::AtMost, hop, "the step must be at least {}, not {}");
  const Expr places = iota(builder, (signal.dim(1) - length) / hop + 1, 1) * size(builder, hop) +
                      iota(builder, length);
  const Complex frames = parts_of(call, signal).with([&](Expr part) {
    return scale_and_shift(gather(part, 1, places), call.optional(2), {});
  });
  const Complex y = transform(frames, call.flag("onesided", true) ? length / 2 + 1 : length, -1);
  return {cast(stack({y.re, y.im}, 3), signal.dtype())};
}

Exprs cosine_window(Call& call, double a0, double a1, double a2) {
  const Dim length = call.size(0, kSizeBounds);
  const Expr steps = real_steps(call.builder(), length);
  const Expr angles = steps * kTurn / steps.like(call.flag("periodic", true) ? length : length - 1);
  const Expr window = map(Fn::Cos, angles * 2) * a2 - map(Fn::Cos, angles) * a1 + a0;
  return {cast(window, call.dtype("output_datatype", DType::Float32))};
}

Exprs blackman(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }
Exprs hann(Call& call) { return cosine_window(call, 0.5, 0.5, 0); }

Exprs hamming(Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.real("alpha", 0.54F), call.real("beta", 0.46F), 0);
}

Exprs mel_weight_matrix(Call& call) {
  const Dim bands = call.size(0, kSizeBounds);
  const Dim length = call.size(1, kSizeBounds);
  const auto number = [&](int i) { return cast(call.scalar(i), DType::Float64); };
  // The mel scale, but for a factor that cancels.
  const auto mel = [&](int i) { return map(Fn::Log, number(i) / 700 + 1); };
  const Expr steps = real_steps(call.builder(), bands + 2);
  const Expr hertz =
      (map(Fn::Exp, steps * (mel(4) - mel(3)) / steps.like(bands + 2) + mel(3)) - 1) * 700;
  const Expr edges = map(Fn::Floor, hertz * steps.like(length + 1) / number(2));
  const Expr low = slice(edges, 0, 0, bands);
  const Expr peak = slice(edges, 0, 1, bands);
  const Expr high = slice(edges, 0, 2, bands);
  const Expr bins = real_steps(call.builder(), length / 2 + 1, 1);
  const Expr sides = where(less(bins, peak), (bins - low) / maximum(peak - low, 1),
                           (high - bins) / maximum(high - peak, 1));
  const Expr weights = where(equal(bins, peak), bins.like(1), maximum(sides, 0));
  return {cast(weights, call.dtype("output_datatype", DType::Float32))};
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", blackman},
      {"DFT", dft, "Quadratic in a length that is prime or that the model leaves free"},
      {"HammingWindow", hamming},
      {"HannWindow", hann},
      {"MelWeightMatrix", mel_weight_matrix},
      {"STFT", stft},
  };
}

}  // namespace conrod::lower
