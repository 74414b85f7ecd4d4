"""Snake as a Python function on the GPU. The tensors never leave it."""

import torch

import conrod


@conrod.operator("com.acme::Snake", "T[...] -> T[...]", device="cuda")
def snake(x, alpha=1.0):
    x = torch.from_dlpack(x)
    return x + torch.sin(alpha * x) ** 2 / alpha


engine = conrod.build("snake.onnx", device="cuda")
y = engine.run({"x": torch.tensor([[-1, 0.5, 1, 2]], device="cuda")})["y"]
print(torch.from_dlpack(y).tolist())
