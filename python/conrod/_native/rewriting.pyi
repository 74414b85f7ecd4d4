from typing import Literal

from conrod._native import Tensor

class Result:
    def nodes(self) -> tuple[int, int]: ...
    def error(self) -> float | None: ...
    def seconds(self) -> float: ...
    def latencies(self) -> tuple[float, float] | None: ...
    def remaining(
        self,
    ) -> list[tuple[Literal["refused", "warning"], list[tuple[str, str]], str, str]]: ...
    def text(self) -> str: ...
    def content(self) -> bytes: ...
    def save(self, path: bytes) -> None: ...

def simplify(
    source: bytes,
    is_path: bool,
    output: bytes | None,
    target: str | None,
    bench: bool,
    inputs: dict[str, Tensor | list[Tensor] | None] | None,
    shapes: list[dict[str, list[int]]],
    precision: str,
    device: str,
    threads: int | None,
) -> Result: ...
def edit(
    source: bytes,
    is_path: bool,
    output: bytes | None,
    input_types: dict[str, str],
    output_types: dict[str, str],
    input_shapes: dict[str, str],
    inputs: list[str],
    outputs: list[str],
    exposed: list[str],
    new_names: dict[str, str],
    weights: str | None,
    device: str,
    threads: int | None,
) -> Result: ...
