"""ONNX Runtime's own operators, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest

import conrod
from oracle import check_node, ints, normal, run_node, uniform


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
