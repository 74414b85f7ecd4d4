"""Operators that change a picture's size or regroup its channels, and their rewrites."""

import numpy as np
import pytest

import conrod
from oracle import check, check_node, ints, normal, parse


def plan_of(model, device="cpu"):
    return conrod.inspect(conrod.build(model, device))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("scales", [(2, 3), (0.5, 2), (2.5, 0.25)])
@pytest.mark.parametrize("source", ["Relu(x)", "Conv(x, w)"])
def test_a_resize_is_one_pass_for_each_axis(device, mode, scales, source):
    model = parse(
        f'(float[n,5,h,w] x) => (y) {{ v = {source} y = Resize <mode = "{mode}"> (v, "", s) }}',
        w=normal(20, 5, 1, 1),
        s=np.float32([1, 1, *scales]),
    )
    check(device, model, {"x": normal(2, 5, 8, 12)}, {"x": normal(1, 5, 2, 40)}, atol=1e-4)
    plan = plan_of(model, device)
    assert (plan.count(" blend "), plan.count(" gather ")) == (2, 0), plan


@pytest.mark.parametrize(
    ("second", "weights", "blends"),
    [
        ("Gather <axis = 1> (x, j)", (4, 1), True),
        ("Gather <axis = 1> (z, j)", (4, 1), False),
        ("Gather <axis = 2> (x, j)", (4, 1), False),
        ("Gather <axis = 1> (x, j)", (4,), False),
        ("Gather <axis = 1> (x, j)", (4, 4), False),
        ("Gather <axis = 1> (x, j)", (1, 4, 1, 1), False),
    ],
)
def test_only_a_weighted_sum_along_one_axis_is_a_blend(device, second, weights, blends):
    model = parse(
        f"""(float[4,4,4] x, float[4,4,4] z, int64[4] i, int64[4] j) => (y) {{
            a = Gather <axis = 1> (x, i) b = {second}
            p = Mul(u, a) q = Mul(b, v) y = Add(p, q) }}""",
        u=normal(4, 1),
        v=normal(*weights),
    )
    feed = {"x": normal(4, 4, 4), "z": normal(4, 4, 4), "i": ints(3, 0, -1, 1)}
    check(device, model, feed | {"j": ints(-4, 2, 2, 0)})
    assert (" blend " in plan_of(model, device)) == blends
    with pytest.raises(conrod.Error, match="index 4 is out of range"):
        conrod.build(model, device).run(feed | {"j": ints(0, 4, 0, 0)})


@pytest.mark.parametrize(
    ("channels", "filters", "attributes"),
    [
        (6, (3, 4, 4), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        (6, (2, 6, 2), {"strides": [2, 1], "pads": [0, 1, 3, 0]}),
        (16, (1, 32), {"strides": [8]}),
        (16, (1, 32), {"strides": [8], "pads": [2, 5], "output_padding": [3]}),
        (16, (1, 32), {"strides": [8], "output_padding": [3]}),
        (3, (2, 2, 4, 3), {"strides": [2, 2, 3]}),
        (6, (1, 4, 4), {"strides": [2, 2], "pads": [1, 1, 1, 1], "group": 6}),
        (6, (1, 2, 3), {"strides": [2, 3], "pads": [1, 0, 0, 1], "group": 6}),
        (6, (1, 3, 3), {"strides": [2, 2], "dilations": [2, 1], "group": 6}),
    ],
)
@pytest.mark.parametrize("constants", [(), ("w",)])
def test_thin_transposed_convolutions(device, channels, filters, attributes, constants):
    x = normal(2, channels, *(5, 7, 3)[: len(filters) - 1])
    feed = {"x": x, "w": normal(channels, *filters)}
    check_node(device, "ConvTranspose", feed, constants=constants, **attributes)


@pytest.mark.parametrize("groups", [1, 4, 24])
def test_a_group_norm_between_convolutions_copies_nothing(device, groups):
    model = parse(
        """(float[n,3,h,w] x) => (y) {
            c = Conv(x, first) shape = Shape(c) merged = Reshape(c, grouped)
            normed = InstanceNormalization(merged, ones, zeros) back = Reshape(normed, shape)
            scaled = Mul(back, scale) r = Relu(scaled)
            e = Conv(r, second) y = GlobalMaxPool(e) }""",
        first=normal(24, 3, 1, 1),
        grouped=ints(0, groups, -1),
        ones=np.ones(groups, np.float32),
        zeros=np.zeros(groups, np.float32),
        scale=normal(24, 1, 1),
        second=normal(8, 24, 1, 1),
    )
    check(device, model, {"x": normal(2, 3, 5, 7)}, {"x": normal(1, 3, 40, 50)}, atol=1e-4)
    assert " copy " not in plan_of(model)
