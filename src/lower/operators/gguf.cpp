// The block formats of GGUF files, as DequantizePacked decodes them.
#include <array>

#include "lower/operators/conversion.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

/// The bytes of all blocks. Every field is [blocks, values].
struct Blocks {
  Expr data;

  Expr bytes(int at, int count) const { return cast(slice(data, 1, at, count), DType::Int32); }
  Expr signed_bytes(int at, int count) const {
    return cast(bitcast(slice(data, 1, at, count), DType::Int8), DType::Int32);
  }
  Expr word(int at, int count) const {
    return reduce(
        Reduction::Sum,
        map(Fn::ShiftLeft, bytes(at, count), cast(iota(*data.builder, count) * 8, DType::Int32)),
        {1});
  }
  Expr half(int at) const {
    return widen(bitcast(cast(word(at, 2), DType::UInt16), DType::Float16));
  }
  /// Fields of `bits`. Each run of `run` bytes gives all its lowest fields, then the next ones.
  Expr fields(int at, int count, int bits, int run) const {
    const Expr runs = replace_axes(bytes(at, count), 1, 2, {count / run, run});
    return merge_axes(transpose_matrix(split_bits(runs, bits, 8 / bits)), 1, 4);
  }
};

/// Shares each of `factors` among a run of `codes`.
Expr spread(Expr factors, Expr codes) {
  return repeat_elements(widen(factors), {1, codes.dim(1) / factors.dim(1)});
}

Expr times(Expr factors, Expr codes) { return spread(factors, codes) * widen(codes); }

Expr look_up(const std::vector<float>& table, Expr codes) {
  return gather(constant(*codes.builder, Tensor::of({std::ssize(table)}, table)), 0, codes);
}

Expr non_linear(Expr codes) {
  return look_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, codes);
}

Expr float4(Expr codes) { return widen(bitcast(cast(codes, DType::UInt4), DType::Float4E2M1)); }
Expr five_bits(Blocks b, int at) {
  return b.fields(at + 4, 16, 4, 16) + b.fields(at, 4, 1, 1) * 16;
}

Expr q4_0(Blocks b) { return times(b.half(0), b.fields(2, 16, 4, 16) - 8); }
Expr q4_1(Blocks b) { return times(b.half(0), b.fields(4, 16, 4, 16)) + b.half(2); }
Expr q5_0(Blocks b) { return times(b.half(0), five_bits(b, 2) - 16); }
Expr q5_1(Blocks b) { return times(b.half(0), five_bits(b, 4)) + b.half(2); }
Expr q8_0(Blocks b) { return times(b.half(0), b.signed_bytes(2, 32)); }
Expr q8_1(Blocks b) { return times(b.half(0), b.signed_bytes(4, 32)); }
Expr q8_k(Blocks b) { return times(bitcast(b.word(0, 4), DType::Float32), b.signed_bytes(4, 256)); }
Expr q1_0(Blocks b) { return times(b.half(0), b.fields(2, 16, 1, 1) * 2 - 1); }
Expr q2_0(Blocks b) { return times(b.half(0), b.fields(2, 16, 2, 1) - 1); }
Expr tq2_0(Blocks b) { return times(b.half(64), b.fields(0, 64, 2, 32) - 1); }
Expr iq4_nl(Blocks b) { return times(b.half(0), non_linear(b.fields(2, 16, 4, 16))); }

Expr q2_k(Blocks b) {
  const Expr codes = b.fields(16, 64, 2, 32);
  return times(times(b.half(80), b.bytes(0, 16) % 16), codes) -
         spread(times(b.half(82), b.bytes(0, 16) / 16), codes);
}

Expr q3_k(Blocks b) {
  const Expr scales = b.fields(96, 8, 4, 8) + b.fields(104, 4, 2, 4) * 16 - 32;
  return times(times(b.half(108), scales),
               b.fields(32, 64, 2, 32) + b.fields(0, 32, 1, 32) * 4 - 4);
}

/// Eight scales and eight minima of 6 bits share 12 bytes.
Expr with_six_bit_scales(Blocks b, Expr codes) {
  const auto six_bits = [&](int at, Expr low) {
    return concat({b.bytes(at, 4) % 64, low + b.bytes(at, 4) / 64 * 16}, 1);
  };
  return times(times(b.half(0), six_bits(4, b.bytes(12, 4) % 16)), codes) -
         spread(times(b.half(2), six_bits(8, b.bytes(12, 4) / 16)), codes);
}

Expr q4_k(Blocks b) { return with_six_bit_scales(b, b.fields(16, 128, 4, 32)); }

Expr q5_k(Blocks b) {
  return with_six_bit_scales(b, b.fields(48, 128, 4, 32) + b.fields(16, 32, 1, 32) * 16);
}

Expr q6_k(Blocks b) {
  return times(times(b.half(208), b.signed_bytes(192, 16)),
               b.fields(0, 128, 4, 64) + b.fields(128, 64, 2, 32) * 16 - 32);
}

Expr iq4_xs(Blocks b) {
  const Expr scales = b.fields(4, 4, 4, 1) + b.fields(2, 2, 2, 1) * 16 - 32;
  return times(times(b.half(0), scales), non_linear(b.fields(8, 128, 4, 16)));
}

/// A byte is a fraction whose first digits in base 3 are the codes.
Expr tq1_0(Blocks b) {
  const auto digits = [&](int at, int count, const std::vector<int32_t>& powers) {
    const Expr factors = constant(*b.data.builder, Tensor::of({std::ssize(powers), 1}, powers));
    return merge_axes(unsqueeze(b.bytes(at, count), 1) * factors % 256 * 3 / 256 - 1, 1, 3);
  };
  return times(b.half(52), concat({digits(0, 32, {1, 3, 9, 27, 81}),
                                   digits(32, 16, {1, 3, 9, 27, 81}), digits(48, 4, {1, 3, 9, 27})},
                                  1));
}

Expr mxfp4(Blocks b) {
  const Expr exponent = cast(b.bytes(0, 1), DType::Float64) - 127;
  const Expr values = cast(float4(b.fields(1, 16, 4, 16)), DType::Float64);
  return cast(map(Fn::Pow, exponent.like(2), exponent) * values, DType::Float32);
}

Expr nvfp4(Blocks b) {
  const Expr codes = b.bytes(0, 4);
  const Expr exponent = codes / 8 % 16;
  const Expr mantissa = widen(codes % 8 + minimum(exponent, 1) * 8);
  const Expr scales = mantissa * map(Fn::Pow, mantissa.like(2), widen(maximum(exponent, 1) - 10));
  return times(where(equal(codes, 127), scales.like(0), scales), float4(b.fields(4, 32, 4, 8)));
}

struct Format {
  std::string_view name;
  int values;
  int bytes;
  Expr (*decode)(Blocks);
};

constexpr std::array<Format, 20> kFormats = {{
    {"gguf:q4_0", 32, 18, q4_0},     {"gguf:q4_1", 32, 20, q4_1},
    {"gguf:q5_0", 32, 22, q5_0},     {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8_0},     {"gguf:q8_1", 32, 36, q8_1},
    {"gguf:q2_k", 256, 84, q2_k},    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, q4_k},   {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},   {"gguf:q8_k", 256, 292, q8_k},
    {"gguf:iq4_nl", 32, 18, iq4_nl}, {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},  {"gguf:tq2_0", 256, 66, tq2_0},
    {"gguf:mxfp4", 32, 17, mxfp4},   {"gguf:nvfp4", 64, 36, nvfp4},
    {"gguf:q1_0", 128, 18, q1_0},    {"gguf:q2_0", 64, 18, q2_0},
}};

Exprs dequantize_packed(Call& call) {
  const std::string name = call.text("format");
  const auto* format = std::ranges::find(kFormats, name, &Format::name);
  CONROD_EXPECT(
      format != kFormats.end(),
      "the format {} is not supported\n  quantise the model in another, such as gguf:q4_k",
      in_quotes(name));
  CONROD_CHECK(call.input(0).dtype() == DType::UInt8, "the input must be uint8");
  const Shape shape = call.integers("shape");
  const Expr data = reshape(call.input(0), {element_count(shape) / format->values, format->bytes});
  return {cast(reshape(format->decode({data}), ir::to_dims(shape)),
               call.dtype("output_dtype", DType::Float32))};
}

}  // namespace

Operators gguf_operators() {
  return {{"DequantizePacked", dequantize_packed, "Not the IQ1, IQ2 and IQ3 formats"}};
}

}  // namespace conrod::lower
