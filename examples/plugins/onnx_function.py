"""Snake as an ONNX function. It fuses with its neighbours, and the engine needs no plugin."""

import numpy as np
import onnx
import onnx.parser

import conrod

SNAKE = """
<domain: "com.acme", opset_import: ["": 21]>
Snake <alpha> (x) => (y) {
    alpha = Constant <value_float: float = @alpha> ()
    angle = Mul(x, alpha)
    sine = Sin(angle)
    square = Mul(sine, sine)
    ripple = Div(square, alpha)
    y = Add(x, ripple)
}
"""
model = onnx.load("snake.onnx")
model.functions.append(onnx.parser.parse_function(SNAKE))

engine = conrod.build(model)
engine.save("snake.conrod")
print(engine.run({"x": np.array([[-1, 0.5, 1, 2]], np.float32)})["y"].tolist())
