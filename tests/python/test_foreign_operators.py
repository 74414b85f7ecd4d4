"""ONNX Runtime's own operators, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import conrod
from oracle import (
    assert_same,
    check_node,
    ints,
    normal,
    one_node,
    onnxruntime_for,
    parse,
    run_node,
    uniform,
)
from oracle import check as check_model


def check(device, op, feed, outputs=1, **options):
    check_node(device, f"com.microsoft::{op}", feed, outputs, **options)


def int32(*values):
    return np.array(values, np.int32)


def levels(*shape):
    """Small enough that ONNX Runtime's 16-bit partial sums cannot saturate."""
    return uniform(0, 100, *shape, dtype=np.uint8)


def test_activations(device):
    check(device, "Gelu", {"x": normal(2, 3, 8)})
    check(device, "QuickGelu", {"x": normal(2, 3, 8)}, alpha=1.3)
    for op in ("BiasGelu", "FastGelu"):
        check(device, op, {"x": normal(2, 3, 8), "b": normal(8)})


def test_fused_matmul(device):
    feed = {"a": normal(4, 2, 3), "b": normal(2, 5, 3)}
    check(
        device,
        "FusedMatMul",
        {**feed, "b": normal(5, 2, 3)},
        transBatchA=1,
        transBatchB=1,
        transB=1,
    )
    check(device, "FusedMatMul", {"a": normal(2, 3, 4), "b": normal(3, 5)}, transA=1, alpha=0.5)


def test_layer_norms(device):
    feed = {"x": normal(2, 3, 8), "skip": normal(2, 3, 8), "gamma": normal(8), "beta": normal(8)}
    outputs = ["y", "", "", "sum"]
    check(device, "SkipLayerNormalization", {**feed, "bias": normal(8)}, outputs, epsilon=1e-3)
    check(device, "SkipSimplifiedLayerNormalization", feed, outputs, epsilon=1e-3)
    check_node(device, "SimplifiedLayerNormalization", {"x": normal(2, 3, 8), "scale": normal(8)})


def test_embed_layer_norm(device):
    feed = {
        "ids": int32([1, 5, 2], [0, 3, 3]),
        "segments": int32([0, 0, 1], [0, 1, 1]),
        "w": normal(6, 8),
        "p": normal(4, 8),
        "s": normal(2, 8),
        "g": normal(8),
        "b": normal(8),
        "mask": int32([1, 1, 0], [1, 1, 1]),
    }
    check(device, "EmbedLayerNormalization", feed, 3, constants="wpsgb")


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(device, interleaved):
    def rotate(x, ids, pairs, **options):
        feed = {"x": x, "ids": ids, "c": normal(9, pairs), "s": normal(9, pairs)}
        check(device, "RotaryEmbedding", feed, interleaved=interleaved, **options)

    rotate(normal(2, 3, 16), ints([4, 1, 2], [0, 7, 8]), 4)
    rotate(normal(2, 2, 3, 8), ints(4), 2, rotary_embedding_dim=4, num_heads=2)


MASKS = [None, int32(5, 2), int32(5, 4, 0, 1), int32([1, 1, 1, 0, 1], [1, 0, 1, 1, 1])]


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention(device, mask, unidirectional):
    feed = {"x": normal(2, 3, 6), "w": normal(6, 24) / 2, "b": normal(24), "mask": mask}
    feed["past"] = normal(2, 2, 2, 2, 4)
    check(device, "Attention", feed, 2, constants="wb", num_heads=2, unidirectional=unidirectional)


def test_attention_with_narrow_values_and_a_bias(device):
    feed = {"x": normal(2, 3, 6), "w": normal(6, 20) / 2, "b": normal(20), "mask": None}
    feed |= {"past": None, "bias": normal(1, 2, 3, 3)}
    check(device, "Attention", feed, num_heads=2, qkv_hidden_sizes=[8, 8, 4], scale=0.3)


@pytest.mark.parametrize("mask", [MASKS[0], MASKS[1], MASKS[3]])
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_attention(device, mask, unidirectional):
    feed = {name: normal(2, 3, 8) for name in "qkv"}
    feed |= {"bias": normal(24), "mask": mask, "more": normal(2, 2, 3, 5)}
    feed |= {"past_k": normal(2, 2, 2, 4), "past_v": normal(2, 2, 2, 4)}
    check(device, "MultiHeadAttention", feed, 3, num_heads=2, unidirectional=unidirectional)


def test_causal_queries_are_the_last_of_their_keys(device):
    feed = {"q": normal(2, 4, 8), "k": normal(2, 4, 8), "v": normal(2, 4, 8)}
    options = {"num_heads": 2, "unidirectional": 1}
    check(device, "MultiHeadAttention", feed | {"q": feed["q"][:, 3:]}, **options)
    whole, tail = (
        run_node(device, "com.microsoft::MultiHeadAttention", feed | {"q": q}, **options)[0]
        for q in (feed["q"], feed["q"][:, 2:].copy())
    )
    assert_same(tail, whole[:, 2:])


def test_cross_attention_to_split_heads(device):
    feed = {"q": normal(2, 3, 8), "k": normal(2, 2, 5, 4), "v": normal(2, 2, 5, 4)}
    check(device, "MultiHeadAttention", feed, num_heads=2)


@pytest.mark.parametrize(("batch", "tokens", "past"), [(2, 4, 0), (2, 1, 5), (1, 3, 2)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"local_window_size": 2},
        {"softcap": 1.5, "scale": 0.4},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"smooth_softmax": 1},
    ],
)
def test_group_query_attention(device, batch, tokens, past, options):
    total = past + tokens
    feed = {"q": normal(batch, tokens, 64), "k": normal(batch, tokens, 32)}
    feed |= {"v": normal(batch, tokens, 32)}
    feed |= {"past_k": normal(batch, 2, past, 16), "past_v": normal(batch, 2, past, 16)}
    feed |= {"last": np.full(batch, total - 1, np.int32), "total": np.int32(total)}
    if "do_rotary" in options:
        feed |= {"cos": normal(8, 8), "sin": normal(8, 8)}
    check(device, "GroupQueryAttention", feed, 3, num_heads=4, kv_num_heads=2, **options)


def test_group_query_attention_packed_with_sinks_and_unequal_pasts(device):
    feed = {"qkv": normal(2, 1, 64), "k": None, "v": None}
    feed |= {"past_k": normal(2, 2, 4, 8), "past_v": normal(2, 2, 4, 8)}
    feed |= {"last": int32(4, 2), "total": np.int32(5), "cos": None, "sin": None, "ids": None}
    feed |= {"bias": normal(2, 1, 1, 5), "sinks": normal(4)}
    feed["past_k"][1, :, 2:] = feed["past_v"][1, :, 2:] = 0
    check(device, "GroupQueryAttention", feed, 3, num_heads=4, kv_num_heads=2)


def test_a_variant_without_a_lowering_is_refused():
    feed = {"x": normal(2, 3, 6), "w": normal(6, 24)}
    with pytest.raises(conrod.Error, match="'do_rotary' is not supported"):
        run_node("cpu", "com.microsoft::Attention", feed, num_heads=2, do_rotary=1)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", [False, True])
def test_matmul_n_bits(device, bits, zero_points):
    codes = uniform(0, 256, 5, 3, 2 * bits, dtype=np.uint8)
    zeros = uniform(0, 256, 5, -(-3 * bits // 8), dtype=np.uint8) if zero_points else None
    feed = {"a": normal(2, 3, 40), "b": codes, "s": uniform(0, 0.02, 5, 3), "z": zeros}
    feed |= {"groups": None, "c": normal(5)}
    check(device, "MatMulNBits", feed, constants="bszc", K=40, N=5, bits=bits, block_size=16)


@pytest.mark.parametrize("zeros", [None, uniform(0, 256, 6, 1, dtype=np.uint8)])
def test_gather_block_quantized(device, zeros):
    feed = {"d": uniform(0, 256, 6, 16, dtype=np.uint8), "ids": ints([5, 0], [2, -1])}
    feed |= {"s": normal(6, 2), "z": zeros}
    check(device, "GatherBlockQuantized", feed, constants="dsz", block_size=16)


def test_matmul_n_bits_with_columns_in_any_block(device):
    feed = {"a": normal(3, 32), "b": uniform(0, 256, 5, 2, 8, dtype=np.uint8), "s": normal(5, 2)}
    feed |= {"z": normal(5, 2), "g": uniform(0, 2, 32, dtype=np.int32)}
    check(device, "MatMulNBits", feed, constants="bszg", K=32, N=5, bits=4, block_size=16)


@pytest.mark.parametrize("axis", [0, 1])
def test_gather_from_blocks_of_int4(device, axis):
    feed = {"d": uniform(-8, 8, 32, 3).astype(np.int8).astype(ml_dtypes.int4), "ids": ints([2, 0])}
    options = {"block_size": 16, "quantize_axis": 0, "gather_axis": axis}
    check(device, "GatherBlockQuantized", {**feed, "s": normal(2, 3)}, constants="ds", **options)


def test_integer_products(device):
    b = {"b": levels(6, 4)}
    scales, zeros, bias = uniform(0.01, 0.1, 4), levels(4), normal(4)
    check(
        device,
        "DynamicQuantizeMatMul",
        {"a": normal(2, 3, 6), **b, "s": scales, "z": zeros, "c": bias},
    )
    feed = {"a": levels(3, 6), **b, "as": np.float32(0.1), "bs": scales, "az": np.uint8(7)}
    check(device, "MatMulIntegerToFloat", {**feed, "bz": zeros, "c": bias})
    feed = {**triple("a", 3, 6), **b, "bs": scales, "bz": zeros, "c": int32(5, -70, 0, 900)}
    check(device, "QGemm", feed, alpha=0.5)


def triple(name, *shape):
    return {name: levels(*shape), f"{name}_scale": np.float32(0.0313), f"{name}_zero": np.uint8(40)}


def test_operators_on_levels(device):
    result = {"scale": np.float32(0.0217), "zero": np.uint8(100)}
    a, b = triple("a", 2, 3, 4, 5), triple("b", 2, 3, 4, 5)
    for op in ("QLinearAdd", "QLinearMul"):
        check(device, op, a | b | result)
    for op in ("QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool"):
        check(device, op, a | result)
    check(device, "QLinearConcat", result | a | b, axis=1)


def test_pool_and_where_on_levels(device):
    result = {"scale": np.float32(0.0217), "zero": np.uint8(100)}
    a, b = triple("a", 2, 5, 4, 5), triple("b", 2, 5, 4, 5)
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    check(device, "QLinearAveragePool", a | result, **window)
    check(device, "QLinearAveragePool", a | result, channels_last=1, count_include_pad=1, **window)
    check(device, "QLinearWhere", {"c": normal(2, 5, 4, 5) > 0} | a | b | result)


@pytest.mark.parametrize("opset", [12, 13])
def test_softmax_on_levels(device, opset):
    feed = triple("a", 2, 3, 4) | {"scale": np.float32(1 / 256), "zero": np.uint8(0)}
    model, inputs = one_node(
        "com.microsoft::QLinearSoftmax", feed, constants=list(feed)[1:], axis=1
    )
    model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    check_model(device, model, inputs)


def test_quantised_attention(device):
    feed = {"x": levels(2, 3, 8), "w": levels(8, 24), "b": normal(24), "xs": np.float32(0.01)}
    feed |= {"ws": uniform(0.01, 0.02, 24), "mask": int32(5, 4), "xz": np.uint8(50)}
    feed |= {"wz": levels(24), "past": normal(2, 2, 2, 2, 4)}
    check(device, "QAttention", feed, 2, num_heads=2, unidirectional=1)


def test_quantised_embeddings(device):
    feed = {"ids": int32([1, 5, 2], [0, 3, 3]), "segments": int32([0, 0, 1], [0, 1, 1])}
    feed |= {
        "w": levels(6, 8),
        "p": levels(4, 8),
        "s": levels(2, 8),
        "g": levels(8),
        "b": levels(8),
    }
    feed |= {"mask": int32([1, 1, 0], [1, 1, 1])}
    feed |= {f"{name}_scale": uniform(0.01, 0.1) for name in "wpsgb"}
    feed |= {f"{name}_zero": levels() for name in "wpsgb"}
    check(
        device,
        "QEmbedLayerNormalization",
        feed,
        2,
        constants=set(feed) - {"ids", "segments", "mask"},
    )


@pytest.mark.parametrize("columns", [(), (12,)])
def test_dynamically_quantised_lstm(device, columns):
    def weights(depth):
        return uniform(-60, 60, 2, depth, 12, dtype=np.int8)

    feed = {"x": normal(4, 2, 5), "w": weights(5), "r": weights(3), "b": normal(2, 24)}
    feed |= {"lengths": None, "h": normal(2, 2, 3), "c": normal(2, 2, 3), "p": None}
    for name in "wr":
        feed[f"{name}_scale"] = uniform(0.01, 0.02, 2, *columns)
        feed[f"{name}_zero"] = np.zeros((2, *columns), np.int8)
    check(device, "DynamicQuantizeLSTM", feed, 3, hidden_size=3, direction="bidirectional")


@pytest.mark.parametrize("quant_type", [0, 1])
def test_matmul_of_bitsandbytes(device, quant_type):
    feed = {"a": normal(2, 21), "b": uniform(0, 256, 53, dtype=np.uint8), "s": uniform(1, 2, 7)}
    options = {"K": 21, "N": 5, "block_size": 16, "quant_type": quant_type}
    check(device, "MatMulBnb4", feed, constants="bs", **options)


def test_layers_with_their_activations(device):
    feed = {
        "x": normal(1, 2, 5, 5),
        "w": normal(3, 2, 2, 2),
        "b": normal(3),
        "z": normal(1, 3, 4, 4),
    }
    check(device, "FusedConv", feed, activation="Relu")
    for name in ("Clip", "HardSigmoid"):
        check(device, "FusedConv", feed, activation=name, activation_params=[0.25, 0.75])
    feed = {"a": normal(2, 3), "b": normal(4, 3), "c": normal(4)}
    alpha = {"activation_alpha": 0.25}
    for name, options in {
        **{name: {} for name in ("Sigmoid", "Tanh", "Softplus", "Softsign")},
        **dict.fromkeys(("LeakyRelu", "Elu", "ThresholdedRelu"), alpha),
        "Selu": alpha | {"activation_gamma": 1.5},
        "HardSigmoid": alpha | {"activation_beta": 0.75},
    }.items():
        check(device, "FusedGemm", feed, transB=1, activation=name, **options)


def test_the_fusions_of_diffusion_models(device):
    """ONNX Runtime runs these only on a GPU, so they are held against standard operators."""
    inputs = "float[2,3,5,4] x, float[4] g, float[4] b, float[2,4] skip, float[4,2,2,4] w"
    outputs = (
        "float[] normed, float[] sum, float[] plain, float[] conv, float[] added, float[] gelu"
    )
    fused = """
        normed, sum = com.microsoft.SkipGroupNorm<groups=2, activation=1>(x, g, b, skip, b)
        plain = com.microsoft.GroupNorm<groups=2, activation=0, channels_last=0>(first, g, b)
        conv = com.microsoft.NhwcConv<strides=[1,2]>(x, w, b)
        added = com.microsoft.BiasAdd(x, b, x)
        gelu = com.microsoft.GemmFastGelu(x, square, b)"""
    standard = """
        wide = Unsqueeze(skip, middle)
        sum = Sum(x, wide, b)
        s = Transpose<perm=[0,3,1,2]>(sum)
        n = GroupNormalization<num_groups=2>(s, g, b)
        gate = Sigmoid(n)
        m = Mul(n, gate)
        normed = Transpose<perm=[0,2,3,1]>(m)
        plain = GroupNormalization<num_groups=2>(first, g, b)
        filters = Transpose<perm=[0,3,1,2]>(w)
        c = Conv<strides=[1,2]>(first, filters, b)
        conv = Transpose<perm=[0,2,3,1]>(c)
        added = Sum(x, b, x)
        p = MatMul(x, square)
        q = Add(p, b)
        gelu = Gelu<approximate="tanh">(q)"""
    weights = {"middle": ints(1, 2), "square": normal(4, 4)}
    first = "first = Transpose<perm=[0,3,1,2]>(x)"
    models = [
        parse(f"({inputs}) => ({outputs}) {{ {first} {nodes} }}", **weights)
        for nodes in (fused, standard)
    ]
    feed = {"x": normal(2, 3, 5, 4), "g": normal(4), "b": normal(4), "skip": normal(2, 4)}
    feed["w"] = normal(4, 2, 2, 4)
    got = conrod.build(models[0], device=device).run(feed)
    assert_same(list(got.values()), onnxruntime_for(models[1])(feed))
