// Quantised operators, ONNX Runtime's among them, as plain arithmetic.
#include "lower/operators/quantisation.h"

#include "lower/operators/activation.h"
#include "lower/operators/conversion.h"
#include "lower/operators/pooling.h"
#include "lower/operators/product.h"
#include "lower/operators/window.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

/// `zero` may be null, here and below.
Expr centred(Expr x, Expr zero, DType dtype) {
  const std::optional<Dims> known = zero ? known_sizes(cast(zero, DType::Int32)) : std::nullopt;
  const bool is_zero = known && is_integer(zero.dtype()) && *known == Dims(known->size(), 0);
  return !zero || is_zero ? cast(x, dtype) : cast(x, dtype) - cast(zero, dtype);
}

/// Rounds a number of steps, and takes it to the nearest value of `dtype`.
Expr to_levels(Expr steps, Expr zero, DType dtype) {
  return cast(scale_and_shift(map(Fn::Round, widen(steps)), {}, zero), dtype);
}

Expr quantised(Expr x, Expr scale, Expr zero, DType otherwise) {
  return to_levels(x / cast(scale, x.dtype()), zero, zero ? zero.dtype() : otherwise);
}

using Formula = FunctionRef<Expr(Expr x, Expr scale, Expr zero)>;

/// `scale` and `zero` have a value for each block along `axis`. The blocks become an axis for the
/// while, so that nothing is repeated and weights can fold.
Expr blockwise(Formula formula, Expr x, Expr scale, Expr zero, int axis, int64_t block) {
  const Dim& length = x.dim(axis);
  const Dim count = divide_up(length, block);
  const Expr blocks =
      replace_axes(pad(x, axis, 0, count * block - length), axis, axis + 1, {count, block});
  const auto shared = [&](Expr values) {
    return values && values.rank() > 0 ? unsqueeze(values, axis + 1) : values;
  };
  return slice(merge_axes(formula(blocks, shared(scale), shared(zero)), axis, axis + 2), axis, 0,
               length);
}

/// The scale and zero point are for the whole input, for each place along an axis, or for each
/// block.
Expr with_parameters(Call& call, Formula formula) {
  const Expr x = call.input(0);
  const Expr scale = call.input(1);
  const Expr zero = call.optional(2);
  if (scale.count() == 1 || call.integer("axis", 1) >= x.rank()) {
    return formula(x, call.scalar(1), zero ? call.scalar(2) : zero);
  }
  const int axis = call.axis(x.rank(), 1);
  if (!call.flag("block_size"))
    return formula(x, along(scale, axis, x.rank()), along(zero, axis, x.rank()));
  return blockwise(formula, x, scale, zero, axis, call.positive("block_size"));
}

Exprs quantize(Call& call) {
  return {with_parameters(call, [&](Expr x, Expr scale, Expr zero) {
    const DType dtype = zero ? zero.dtype() : call.dtype("output_dtype", DType::UInt8);
    const bool alike = x.dtype() == scale.dtype() && is_float(x.dtype());
    const DType precision = call.dtype("precision", alike ? x.dtype() : DType::Float32);
    const Expr steps = cast(x, precision) / cast(scale, precision);
    if (!is_float(dtype)) return to_levels(steps, zero, dtype);
    const Expr shifted = bits_of(dtype) < 8 ? scale_and_shift(steps, {}, zero) : steps;
    return call.flag("saturate", true) ? saturating_cast(shifted, dtype) : cast(shifted, dtype);
  })};
}

Exprs dequantize(Call& call) {
  return {
      cast(with_parameters(call, &dequantised), call.dtype("output_dtype", call.input(1).dtype()))};
}

Exprs dynamic_quantize(Call& call) { return quantise_by_range(call.input(0)); }

/// A vector has a value for each row.
Expr per_row(Expr values) {
  if (!values || values.rank() != 1) return values;
  return values.count() == 1 ? reshape(values, {}) : unsqueeze(values, 1);
}

Expr integer_product(Expr a, Expr a_zero, Expr b, Expr b_zero) {
  const DType dtype = is_float(a.dtype()) || is_float(b.dtype()) ? DType::Float32 : DType::Int32;
  return matrix_product(centred(a, per_row(a_zero), dtype), centred(b, b_zero, dtype));
}

Expr integer_conv(Call& call, Expr x, Expr x_zero, Expr w, Expr w_zero) {
  return convolve(call, centred(x, x_zero, DType::Int32),
                  centred(w, along(w_zero, 0, w.rank()), DType::Int32));
}

Expr rescaled(Expr sums, Expr a_scale, Expr b_scale) {
  return widen(sums) * (widen(a_scale) * widen(b_scale));
}

Exprs matmul_integer(Call& call) {
  return {integer_product(call.input(0), call.optional(2), call.input(1), call.optional(3))};
}

Exprs conv_integer(Call& call) {
  return {integer_conv(call, call.input(0), call.optional(2), call.input(1), call.optional(3))};
}

/// For the operators whose inputs 6 and 7 are the output's scale and zero point.
Expr requantised(Call& call, Expr sums, Expr a_scale, Expr b_scale) {
  const Expr steps = widen(sums) * (widen(a_scale) * widen(b_scale) / widen(call.input(6)));
  const Expr zero = call.input(7);
  return is_float(zero.dtype()) ? saturating_cast(steps, zero.dtype())
                                : to_levels(steps, zero, zero.dtype());
}

Exprs qlinear_matmul(Call& call) {
  const Expr sums = integer_product(call.input(0), call.input(2), call.input(3), call.input(5));
  return {requantised(call, sums, per_row(call.input(1)), call.input(4))};
}

Exprs qlinear_conv(Call& call) {
  const Expr sums = integer_conv(call, call.input(0), call.input(2), call.input(3), call.input(5));
  const int rank = sums.rank();
  return {requantised(call, scale_and_shift(sums, {}, along(call.optional(8), 1, rank)),
                      call.input(1), along(call.input(4), 1, rank))};
}

// ONNX Runtime's operators give each tensor as three inputs: levels, scale and zero point.

Expr triple(Call& call, int i) {
  return dequantised(call.input(i), call.input(i + 1), call.optional(i + 2));
}

Exprs output_at(Call& call, int i, Expr y) {
  return {quantised(y, call.input(i), call.optional(i + 1), call.input(0).dtype())};
}

template <Fn kFn>
Exprs qlinear_binary(Call& call) {
  return output_at(call, 6, map(kFn, triple(call, 0), triple(call, 3)));
}

Exprs qlinear_sigmoid(Call& call) { return output_at(call, 3, map(Fn::Sigmoid, triple(call, 0))); }

Exprs qlinear_leaky_relu(Call& call) {
  return output_at(call, 3, leaky_relu(triple(call, 0), call.real("alpha", 0.01F)));
}

Exprs qlinear_global_average_pool(Call& call) {
  const Expr x = triple(call, 0);
  const int shift = call.flag("channels_last") ? 1 : 0;
  return output_at(call, 3, reduce(Reduction::Mean, x, axis_range(2 - shift, x.rank() - shift)));
}

Exprs qlinear_average_pool(Call& call) {
  const Expr x = triple(call, 0);
  const int channels = call.flag("channels_last") ? x.rank() - 1 : 1;
  return output_at(call, 3, move_axis(pool_means(call, move_axis(x, channels, 1)), 1, channels));
}

/// It names the opset of the Softmax that it stands for.
Exprs qlinear_softmax(Call& call) {
  const Expr x = triple(call, 0);
  const int axis = call.axis(x.rank(), -1);
  const Expr rows = call.integer("opset") < 13 ? merge_axes(x, axis, x.rank()) : x;
  return output_at(call, 3, reshape(rows.apply(op::Softmax{axis}), x.shape()));
}

Exprs qlinear_where(Call& call) {
  const Expr y = where(call.input(0), triple(call, 1), triple(call, 4));
  return {quantised(y, call.input(7), call.optional(8), call.input(1).dtype())};
}

Exprs qlinear_concat(Call& call) {
  Exprs parts;
  for (int i = 2; i < call.input_count(); i += 3) parts.push_back(triple(call, i));
  return output_at(call, 0, concat(parts, call.axis(call.input(2).rank())));
}

Exprs qgemm(Call& call) {
  const Expr sums = integer_product(gemm_operand(call, 0, "transA"), call.optional(2),
                                    gemm_operand(call, 3, "transB"), call.optional(5));
  const Expr y = rescaled(scale_and_shift(sums, {}, call.optional(6)),
                          scaled(call.input(1), call.real("alpha", 1)), call.input(4));
  return call.has(7) ? output_at(call, 7, y) : Exprs{y};
}

Exprs matmul_integer_to_float(Call& call) {
  const Expr y = dequantised_product(call.input(0), call.input(2), call.optional(4), call.input(1),
                                     call.input(3), call.optional(5));
  return {cast(scale_and_shift(y, {}, call.optional(6)), call.input(2).dtype())};
}

Exprs dynamic_quantize_matmul(Call& call) {
  const Exprs a = quantise_by_range(call.input(0));
  const Expr y =
      dequantised_product(a[0], a[1], a[2], call.input(1), call.input(2), call.optional(3));
  return {scale_and_shift(y, {}, call.optional(4))};
}

/// The first `count` codes that each row of bytes holds.
Expr unpacked(Expr bytes, int64_t bits, const Dim& count) {
  CONROD_CHECK(bits == 2 || bits == 4 || bits == 8, "a code has {} bits, not 2, 4 or 8", bits);
  const int last = bytes.rank() - 1;
  const Expr codes = split_bits(bytes, static_cast<int>(bits), static_cast<int>(8 / bits));
  return slice(merge_axes(codes, last, last + 2), last, 0, count);
}

Exprs matmul_n_bits(Call& call) {
  call.refuse_attribute("weight_prepacked");
  const Expr a = call.input(0);
  const int64_t bits = call.positive("bits", 4);
  const int64_t block = call.positive("block_size");
  const Dim depth = call.positive("K");
  const Dim blocks = divide_up(depth, block);
  const auto rows = [&, n = call.positive("N")](int i) {
    return reshape(call.input(i), {n, call.input(i).count() / n});
  };
  const Expr codes = unpacked(rows(1), bits, depth);
  const Expr zero = !call.has(3)                      ? codes.like(1 << (bits - 1))
                    : is_float(call.input(3).dtype()) ? rows(3)
                                                      : unpacked(rows(3), bits, blocks);
  // Input 4 names the block of each column.
  const auto by_column = [&](Expr values) {
    return values.rank() > 0 ? gather(values, 1, slice(call.input(4), 0, 0, depth)) : values;
  };
  const Expr weights = cast(call.has(4) ? dequantised(codes, by_column(rows(2)), by_column(zero))
                                        : blockwise(&dequantised, codes, rows(2), zero, 1, block),
                            a.dtype());
  return {scale_and_shift(matrix_product(a, transpose_matrix(weights)), {}, call.optional(5))};
}

/// What each code of bitsandbytes stands for, in its format FP4 or NF4.
Tensor four_bit_values(int64_t format) {
  CONROD_EXPECT(format == 0 || format == 1, "the attribute 'quant_type' is {}, not 0 or 1", format);
  std::vector<float> values = {0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 0.5, 1 / 6.0F, 0.25};
  for (int code = 0; code < 8; ++code) values.push_back(-values[code]);
  if (format == 1) {
    values = {-1,           -0.6961928F,  -0.52507305F,  -0.39491749F,
              -0.28444138F, -0.18477343F, -0.091050036F, 0,
              0.0795803F,   0.1609302F,   0.2461123F,    0.33791524F,
              0.44070983F,  0.562617F,    0.72295684F,   1};
  }
  return Tensor::of({std::ssize(values)}, values);
}

/// The codes run through the whole matrix, and the first of a byte lies in its high half.
Exprs matmul_bnb4(Call& call) {
  const Expr a = call.input(0);
  const Dims shape = {call.positive("N"), call.positive("K")};
  const Expr pairs = reverse(split_bits(flatten(call.input(1)), 4, 2), 1);
  const Expr codes = cast(slice(flatten(pairs), 0, 0, product(shape)), DType::Int32);
  const Expr values =
      gather(constant(call.builder(), four_bit_values(call.integer("quant_type"))), 0, codes);
  const Expr flat =
      blockwise(&dequantised, values, flatten(call.input(2)), {}, 0, call.positive("block_size"));
  const Expr weights = reshape(cast(flat, a.dtype()), shape);
  return {matrix_product(a, call.flag("transB", true) ? transpose_matrix(weights) : weights)};
}

Exprs gather_block_quantized(Call& call) {
  const Expr indices = call.input(1);
  const int rank = call.input(0).rank();
  const int axis = checked_axis(call.integer("gather_axis", 0), rank);
  const int blocked = checked_axis(call.integer("quantize_axis", 1), rank);
  // Only what is gathered is decoded, unless that would cut through the blocks.
  const bool early = axis != blocked;
  const auto part = [&](int i) {
    return early ? gather(call.input(i), axis, indices) : call.input(i);
  };
  const Expr scales = part(2);
  Expr codes = part(0);
  Expr zero = call.has(3) ? part(3) : Expr();
  if (codes.dtype() == DType::UInt8) {
    const int64_t bits = call.positive("bits", 4);
    codes = unpacked(codes, bits, codes.dim(-1) * (8 / bits));
    zero = zero ? unpacked(zero, bits, scales.dim(-1)) : codes.like(1 << (bits - 1));
  }
  const Expr y = blockwise(&dequantised, codes, scales, zero,
                           blocked > axis ? blocked + codes.rank() - rank : blocked,
                           call.positive("block_size", 128));
  return {cast(early ? y : gather(y, axis, indices), scales.dtype())};
}

}  // namespace

Expr dequantised(Expr x, Expr scale, Expr zero) {
  return centred(x, zero, DType::Float32) * cast(scale, DType::Float32);
}

Exprs quantise_by_range(Expr x) {
  const auto extreme = [&](Reduction kind) {
    return reshape(reduce(kind, x, axis_range(0, x.rank())), {});
  };
  const Expr low = minimum(extreme(Reduction::Min), 0);
  const Expr high = maximum(extreme(Reduction::Max), 0);
  const Expr scale = where(equal(low, high), x.like(1), (high - low) / 255);
  const Expr zero = to_levels(-low / scale, {}, DType::UInt8);
  return {quantised(x, scale, zero, DType::UInt8), scale, zero};
}

Expr dequantised_product(Expr a, Expr a_scale, Expr a_zero, Expr b, Expr b_scale, Expr b_zero) {
  return rescaled(integer_product(a, a_zero, b, b_zero), per_row(a_scale), b_scale);
}

Operators quantisation_operators() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", dynamic_quantize},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", quantize},
      {"com.microsoft::DequantizeLinear", dequantize},
      {"com.microsoft::DynamicQuantizeMatMul", dynamic_quantize_matmul},
      {"com.microsoft::GatherBlockQuantized", gather_block_quantized},
      {"com.microsoft::MatMulBnb4", matmul_bnb4},
      {"com.microsoft::MatMulIntegerToFloat", matmul_integer_to_float},
      {"com.microsoft::MatMulNBits", matmul_n_bits,
       "Activations stay floats at any accuracy level"},
      {"com.microsoft::QGemm", qgemm},
      {"com.microsoft::QLinearAdd", qlinear_binary<Fn::Add>},
      {"com.microsoft::QLinearAveragePool", qlinear_average_pool},
      {"com.microsoft::QLinearConcat", qlinear_concat},
      {"com.microsoft::QLinearGlobalAveragePool", qlinear_global_average_pool},
      {"com.microsoft::QLinearLeakyRelu", qlinear_leaky_relu},
      {"com.microsoft::QLinearMul", qlinear_binary<Fn::Mul>},
      {"com.microsoft::QLinearSigmoid", qlinear_sigmoid},
      {"com.microsoft::QLinearSoftmax", qlinear_softmax},
      {"com.microsoft::QLinearWhere", qlinear_where},
      {"com.microsoft::QuantizeLinear", quantize},
  };
}

}  // namespace conrod::lower
