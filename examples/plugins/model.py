"""Writes snake.onnx, whose second node is an operator that Conrod does not have.

Snake is the activation x + sin(alpha x)^2 / alpha. Each of the other examples defines it.
"""

import onnx
import onnx.parser

MODEL = """
<ir_version: 10, opset_import: ["": 21, "com.acme": 1]>
network (float[batch,4] x) => (float[batch,4] y) {
    positive = Relu(x)
    bent = com.acme.Snake <alpha = 2.0> (positive)
    y = Neg(bent)
}
"""
onnx.save(onnx.parser.parse_model(MODEL), "snake.onnx")
