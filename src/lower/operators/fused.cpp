// The fusions that ONNX Runtime's tools write into transformer models, taken apart again.
#include "lower/operators/activation.h"
#include "lower/operators/attention.h"
#include "lower/operators/normalisation.h"
#include "lower/operators/product.h"
#include "lower/operators/quantisation.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

Expr biased(Call& call) { return scale_and_shift(call.input(0), {}, call.optional(1)); }

template <Fn kFn>
Exprs fused_gelu(Call& call) {
  return {map(kFn, biased(call))};
}

Exprs gemm_fast_gelu(Call& call) {
  const Expr product = matrix_product(call.input(0), call.input(1));
  return {map(Fn::GeluTanh, scale_and_shift(product, {}, call.optional(2)))};
}

Exprs quick_gelu(Call& call) { return {swish(call.input(0), call.real("alpha", 1.702F))}; }

Exprs bias_split_gelu(Call& call) {
  const Expr x = biased(call);
  expect_rank(x, 3, "the input");
  const Dim half = x.dim(2) / 2;
  return {slice(x, 2, 0, half) * map(Fn::Gelu, slice(x, 2, half, half))};
}

Exprs fused_matmul(Call& call) {
  const auto operand = [&](int i, const char* batch_inside, const char* transposed) {
    Expr x = call.input(i);
    if (call.flag(batch_inside)) x = move_axis(x, 0, x.rank() - 2);
    return call.flag(transposed) && x.rank() > 1 ? transpose_matrix(x) : x;
  };
  return {scaled(
      matrix_product(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")),
      call.real("alpha", 1))};
}

Expr normed(const Call& call, Expr x, bool centre) {
  return x.apply(op::Norm{{x.rank() - 1}, call.real("epsilon", 1e-12F), centre});
}

template <bool kCentre>
Exprs skip_layer_norm(Call& call) {
  const Expr sum =
      scale_and_shift(call.input(0), {}, call.optional(kCentre ? 4 : 3)) + call.input(1);
  const Expr y = scale_and_shift(normed(call, sum, kCentre), call.input(2),
                                 kCentre ? call.optional(3) : Expr());
  const auto [mean, variance] = moments(sum, {sum.rank() - 1}, kCentre);
  return {y, mean, inverse_deviation(variance, call.real("epsilon", 1e-12F)), sum};
}

/// The quantised form has no positions among its inputs, but a scale and a zero point for each of
/// inputs 2 to 6.
template <bool kQuantised>
Exprs embed_layer_norm(Call& call) {
  const auto real = [&](int i, Expr x) {
    return kQuantised ? dequantised(x, call.input(i + 6), call.input(i + 11)) : x;
  };
  const auto rows = [&](int i, Expr indices) { return real(i, gather(call.input(i), 0, indices)); };
  const Expr ids = call.input(0);
  expect_rank(ids, 2, "the ids");
  Expr sum = rows(2, ids) + rows(3, !kQuantised && call.has(8) ? call.input(8) : positions(ids, 1));
  if (call.has(1)) sum = sum + rows(4, call.input(1));
  const Expr lengths =
      call.has(7)
          ? squeeze(reduce(Reduction::Sum, cast(equal(call.input(7), 1), DType::Int32), {1}), 1)
          : broadcast_to(scalar(call.builder(), 0, DType::Int32), {ids.dim(0)});
  return {scale_and_shift(normed(call, sum, true), real(5, call.input(5)), real(6, call.input(6))),
          lengths, sum};
}

Exprs fused_rotary_embedding(Call& call) {
  call.refuse_attribute("is_packed_batching");
  const Expr input = call.input(0);
  const Dim table_width = call.input(2).dim(1);
  const Dim heads = call.integer("num_heads", 0) > 0 ? call.positive("num_heads")
                                                     : input.dim(2) / (table_width * 2);
  const Expr x = split_heads(input, heads);
  // A single position is that of the first token.
  const Expr ids = cast(call.input(1), DType::Int64);
  const Expr places = ids.rank() == 2 ? ids : reshape(ids, {1, 1}) + iota(call.builder(), x.dim(2));
  const int64_t width = call.integer("rotary_embedding_dim", 0);
  const auto angles = [&](int i) {
    return slice(gather(call.input(i), 0, places), 2, 0, width > 0 ? width / 2 : table_width);
  };
  const Expr y = rotate(x, angles(2), angles(3), call.flag("interleaved"));
  return {input.rank() == 3 ? join_heads(y) : y};
}

/// A mask holds each sequence's length, its end and then its start, or a flag for each key.
Expr visible_keys(Call& call, Expr mask, const Attending& attending) {
  CONROD_EXPECT(mask.rank() >= 1 && mask.rank() <= 3, "a mask of rank {} is not supported",
                mask.rank());
  if (mask.rank() > 1) return replace_axes(greater(mask, 0), 1, 1, Dims(4 - mask.rank(), 1));
  const Dim batch = attending.queries.dim(0);
  const Expr keys = iota(call.builder(), attending.keys.dim(2));
  const auto bound = [&](int half) {
    return along(cast(slice(mask, 0, batch * half, batch), DType::Int64), 0, 4);
  };
  const int64_t halves =
      mask.dim(0) == batch ? 1 : call.known(mask.dim(0)) / std::max<int64_t>(call.known(batch), 1);
  CONROD_EXPECT(halves <= 2, "a mask of packed sequences is not supported");
  return halves < 2 ? less(keys, bound(0)) : less(keys, bound(0)) & at_least(keys, bound(1));
}

/// What Attention and MultiHeadAttention share. `past` is the number of keys that came before.
Attending masked(Call& call, const Exprs& parts, Expr mask, Expr bias, const Dim& past) {
  Attending attending{parts[0], parts[1], parts[2], call.real("scale", 0)};
  if (bias) attending.add_bias(bias);
  if (mask) {
    attending.add_bias(where(visible_keys(call, mask, attending), parts[0].like(0),
                             call.real("mask_filter_value", -10000)));
  }
  if (call.flag("unidirectional")) {
    attending.restrict(at_least(attending.lag(size(call.builder(), past)), 0));
  }
  return attending;
}

/// `projected` holds the queries, keys and values side by side, still without their bias.
Exprs attend_to_self(Call& call, Expr projected, Expr mask, Expr cache, Expr bias) {
  call.refuse_attribute("do_rotary");
  call.refuse_attribute("past_present_share_buffer");
  const Expr all = scale_and_shift(projected, {}, call.optional(2));
  Dims widths = ir::to_dims(call.integers("qkv_hidden_sizes"));
  widths.resize(3, all.dim(-1) / 3);
  Exprs parts;
  Dim start = 0;
  for (int i = 0; i < 3; start = start + widths[i++]) {
    const Expr part = split_heads(slice(all, 2, start, widths[i]), call.positive("num_heads"));
    parts.push_back(i > 0 && cache ? concat({pick(cache, 0, i - 1), part}, 2) : part);
  }
  const Dim past = parts[1].dim(2) - parts[0].dim(2);
  const Expr y = attend(call, masked(call, parts, mask, bias, past));
  return {join_heads(y), call.wants(1) ? stack({parts[1], parts[2]}, 0) : Expr()};
}

Exprs fused_attention(Call& call) {
  return attend_to_self(call, matmul(call.input(0), call.input(1)), call.optional(3),
                        call.optional(4), call.optional(5));
}

Exprs quantised_attention(Call& call) {
  const Expr projected = dequantised_product(call.input(0), call.input(3), call.optional(6),
                                             call.input(1), call.input(4), call.optional(7));
  return attend_to_self(call, cast(projected, call.input(3).dtype()), call.optional(5),
                        call.optional(8), {});
}

/// The queries, keys and values, which may come packed as [B, L, heads, 2 or 3, D].
Exprs separate_inputs(Call& call) {
  const auto unpack = [&](int i, int part) {
    return merge_axes(pick(call.input(i), 3, part), 2, 4);
  };
  if (!call.has(1)) return {unpack(0, 0), unpack(0, 1), unpack(0, 2)};
  if (!call.has(2)) return {call.input(0), unpack(1, 0), unpack(1, 1)};
  return {call.input(0), call.input(1), call.input(2)};
}

Exprs multi_head_attention(Call& call) {
  call.refuse_input(8, "a shared cache");
  Exprs parts = separate_inputs(call);
  const Dim& width = parts[0].dim(2);
  for (int i = 0; i < 3; ++i) {
    Expr& part = parts[i];
    if (call.has(3) && part.rank() == 3)
      part = part + slice(call.input(3), 0, width * i, part.dim(2));
    part = split_heads(part, call.positive("num_heads"));
    if (i > 0 && call.has(5 + i)) part = concat({call.input(5 + i), part}, 2);
  }
  // Keys beyond the number of queries are a past that was joined to them outside the node.
  const Dim past = max(call.has(6) ? call.input(6).dim(2) : 0, parts[1].dim(2) - parts[0].dim(2));
  const Attending attending = masked(call, parts, call.optional(4), call.optional(5), past);
  return {join_heads(attend(call, attending)), parts[1], parts[2],
          call.wants(3) ? attention_stages(call, attending)[2] : Expr()};
}

Exprs grouped_heads(Call& call) {
  const int64_t heads = call.positive("num_heads");
  const int64_t shared = call.positive("kv_num_heads");
  if (call.has(1)) {
    return {split_heads(call.input(0), heads), split_heads(call.input(1), shared),
            split_heads(call.input(2), shared)};
  }
  const Expr all = split_heads(call.input(0), heads + 2 * shared);
  return {slice(all, 1, 0, heads), slice(all, 1, heads, shared),
          slice(all, 1, heads + shared, shared)};
}

/// The cache grows to `total` places, unless it has room already. `places` is [B, 1, L, 1].
Expr written_to_cache(Expr past, Expr fresh, Expr places, const Dim& total) {
  const Expr cache =
      past ? pad(past, 2, 0, max(total - past.dim(2), 0))
           : broadcast_to(fresh.like(0), {fresh.dim(0), fresh.dim(1), total, fresh.dim(3)});
  return cache.apply(op::ScatterElements{2}, {broadcast_to(places, fresh.shape()), fresh});
}

/// A sink is a key that draws attention and has no value.
void add_sink(Attending& attending, Expr scores) {
  const Dims rows = dims_of(attending.queries, 0, 3);
  attending.bias = concat({broadcast_to(attending.bias, joined(rows, {attending.keys.dim(2)})),
                           broadcast_to(scores, joined(rows, {1}))},
                          3);
  attending.keys = pad(attending.keys, 2, 0, 1);
  attending.values = pad(attending.values, 2, 0, 1);
}

Exprs group_query_attention(Call& call) {
  for (const char* name : {"kv_cache_bit_width", "sliding_window_cache", "qk_output"}) {
    call.refuse_attribute(name);
  }
  for (int i = 12; i < call.input_count(); ++i) call.refuse_input(i, "a scale, a norm or a length");
  Exprs parts = grouped_heads(call);
  const Dim total = call.size(6, kSizeBounds);
  const Expr lengths = along(cast(call.input(5), DType::Int64), 0, 4) + 1;
  // A first prompt is padded at its end, and so may be shorter than its tokens.
  const Expr first = maximum(lengths - lengths.like(parts[0].dim(2)), 0);
  const Expr places = first + positions(parts[0], 2);
  for (int i = 0; i < 2 && call.flag("do_rotary"); ++i) {
    const Expr ids = call.has(9) ? call.input(9) : drop_axes(places, {1, 3});
    parts[i] = rotate(parts[i], gather(call.input(7), 0, ids), gather(call.input(8), 0, ids),
                      call.flag("rotary_interleaved"));
  }
  const Expr keys = written_to_cache(call.optional(3), parts[1], places, total);
  const Expr values = written_to_cache(call.optional(4), parts[2], places, total);
  Attending attending{parts[0], slice(keys, 2, 0, total), slice(values, 2, 0, total),
                      call.real("scale", 0), call.real("softcap", 0)};
  if (call.has(10)) attending.add_bias(slice(call.input(10), 3, 0, total));
  const Expr lag = attending.lag(first);
  const int64_t window = call.integer("local_window_size", -1);
  Expr visible = less(iota(call.builder(), total), lengths);
  if (call.flag("causal", true)) visible = visible & at_least(lag, 0);
  if (window > 0) visible = visible & less(lag, lag.like(Dim(window)));
  attending.restrict(visible);
  attending.may_hide_all = window > 0;
  if (call.has(11) || call.integer("smooth_softmax", 0) > 0) {
    add_sink(attending, call.has(11) ? along(call.input(11), 1, 4) : keys.like(0));
  }
  return {join_heads(attend(call, attending)), keys, values};
}

}  // namespace

Operators fused_operators() {
  return {
      {"com.microsoft::Attention", fused_attention, "Not with a shared cache or rotary positions"},
      {"com.microsoft::BiasGelu", fused_gelu<Fn::Gelu>},
      {"com.microsoft::BiasSplitGelu", bias_split_gelu},
      {"com.microsoft::EmbedLayerNormalization", embed_layer_norm<false>},
      {"com.microsoft::FastGelu", fused_gelu<Fn::GeluTanh>},
      {"com.microsoft::FusedMatMul", fused_matmul},
      {"com.microsoft::Gelu", fused_gelu<Fn::Gelu>},
      {"com.microsoft::GemmFastGelu", gemm_fast_gelu},
      {"com.microsoft::GroupQueryAttention", group_query_attention,
       "Not with a quantised or sliding cache, or normed heads"},
      {"com.microsoft::MultiHeadAttention", multi_head_attention, "Not with a shared cache"},
      {"com.microsoft::QAttention", quantised_attention,
       "Not with a shared cache or rotary positions"},
      {"com.microsoft::QEmbedLayerNormalization", embed_layer_norm<true>},
      {"com.microsoft::QuickGelu", quick_gelu},
      {"com.microsoft::RotaryEmbedding", fused_rotary_embedding, "Not with packed batches"},
      {"com.microsoft::SkipLayerNormalization", skip_layer_norm<true>},
      {"com.microsoft::SkipSimplifiedLayerNormalization", skip_layer_norm<false>},
  };
}

}  // namespace conrod::lower
