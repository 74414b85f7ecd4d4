"""The architecture of `resnet18_cifar`, for where PyTorch is too much to install."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper


class _Network:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self._random = np.random.default_rng(0)

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op_type}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def constant(self, value: NDArray[Any]) -> str:
        self.weights.append(numpy_helper.from_array(value, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def parameters(self, *shape: int) -> tuple[str, str]:
        """Weights that keep the activations' scale, and a bias."""
        weights = self._random.standard_normal(shape, np.float32) / np.prod(shape[1:]) ** 0.5
        bias = self._random.normal(0, 0.1, shape[0])
        return self.constant(weights.astype(np.float32)), self.constant(bias.astype(np.float32))

    def conv(self, x: str, channels: int, filters: int, size: int, stride: int = 1) -> str:
        window = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "strides": [stride] * 2}
        return self.add("Conv", x, *self.parameters(filters, channels, size, size), **window)

    def block(self, x: str, channels: int, filters: int) -> str:
        stride = filters // channels
        y = self.conv(
            self.add("Relu", self.conv(x, channels, filters, 3, stride)), filters, filters, 3
        )
        shortcut = x if stride == 1 else self.conv(x, channels, filters, 1, stride)
        return self.add("Relu", self.add("Add", y, shortcut))


def resnet18_cifar() -> onnx.ModelProto:
    """Takes `input.1`, float32 [batch, 3, 32, 32], and gives `output`. The weights are seeded."""
    net = _Network()
    x, channels = net.add("Relu", net.conv("input.1", 3, 64, 3)), 64
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        x, channels = net.block(x, channels, filters), filters
    x = net.add("AveragePool", net.add("Pad", x, pads=[0] * 8), kernel_shape=[4, 4], strides=[4, 4])
    batch = net.add("Gather", net.add("Shape", x), net.constant(np.array(0)))
    shape = net.add(
        "Concat", net.add("Unsqueeze", batch, axes=[0]), net.constant(np.array([-1])), axis=0
    )
    net.add("Gemm", net.add("Reshape", x, shape), *net.parameters(10, channels), transB=1)
    net.nodes[-1].output[0] = "output"

    image = helper.make_tensor_value_info("input.1", TensorProto.FLOAT, ["batch", 3, 32, 32])
    scores = helper.make_tensor_value_info("output", TensorProto.FLOAT, ["batch", 10])
    graph = helper.make_graph(net.nodes, "resnet18_cifar", [image], [scores], net.weights)
    return helper.make_model(graph, ir_version=4, opset_imports=[helper.make_opsetid("", 9)])
