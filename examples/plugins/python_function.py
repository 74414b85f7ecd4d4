"""Snake as a Python function on numpy arrays."""

import numpy as np

import conrod


@conrod.operator("com.acme::Snake", "T[...] -> T[...]")
def snake(x, alpha=1.0):
    return x + np.sin(alpha * x) ** 2 / alpha


engine = conrod.build("snake.onnx")
print(engine.run({"x": np.array([[-1, 0.5, 1, 2]], np.float32)})["y"].tolist())
