from collections.abc import Callable
from typing import Any, TypeAlias

from conrod._native import Tensor

class Queue:
    stream: int
    def copy(self, tensor: Tensor, /) -> Tensor: ...
    def order(self, first: int, then: int, /) -> None: ...

_Kernel: TypeAlias = Callable[[list[Tensor], Any], list[Tensor]]

def define(
    name: str,
    signature: str,
    bind: Callable[[dict[str, tuple[Tensor, bool]]], _Kernel],
    on_device: bool,
) -> None: ...
def load(path: bytes, /) -> None: ...
