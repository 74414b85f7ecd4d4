from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from conrod._native import Engine, Tensor

_Shapes: TypeAlias = Mapping[str, Sequence[int]]

def release() -> str: ...
def binds_int64_as_int32() -> bool: ...

class Layer:
    name: str
    op_type: str
    inputs: list[str]
    outputs: list[str]

class Refusal:
    is_unknown_operator: bool
    layer: int
    node: str
    op_type: str
    path: list[str]
    text: str

class Type:
    dtype: str | None
    shape: list[int] | None

class Terminal:
    name: str
    def __init__(
        self, tensor: str, name: str, dtype: str | None, shape: Sequence[int] | None
    ) -> None: ...

class Network:
    name: str
    layers: list[Layer]
    refusals: list[Refusal]
    types: dict[str, Type]
    shape_tensors: set[str]
    inputs: list[Terminal]
    outputs: list[Terminal]
    def types_with(self, shapes: _Shapes, /) -> dict[str, Type]: ...

def parse(content: bytes | None, path: bytes | None) -> Network: ...
def has_operator(name: str, /) -> bool: ...
def check_conversion(name: str, own: str, bound: str, /) -> None: ...

class Range:
    min: list[int]
    opt: list[int]
    max: list[int]
    is_guess: bool
    def __init__(
        self, min: Sequence[int], opt: Sequence[int], max: Sequence[int], is_guess: bool, /
    ) -> None: ...

class Config:
    optimisation_level: int
    def __init__(
        self, flags: set[str], profiles: list[dict[str, Range]], implicit_batch: int, /
    ) -> None: ...
    def pin(self, node: str, precision: str, /) -> None: ...
    def set_range(self, tensor: str, low: float, high: float, /) -> None: ...
    def read_calibration(self, cache: bytes, /) -> None: ...

class TimingCache:
    def read(self, content: bytes, /) -> bool: ...
    def write(self) -> bytes: ...

def calibrate(
    network: Network,
    inputs: list[Terminal],
    outputs: list[Terminal],
    shapes: _Shapes,
    samples: int,
    next_batch: Callable[[], list[int]],
    method: str,
    algorithm: str,
    /,
) -> bytes: ...
def build(
    network: Network,
    inputs: list[Terminal],
    outputs: list[Terminal],
    config: Config,
    cache: TimingCache,
    /,
) -> Engine: ...
def serialise(engine: Engine, /) -> bytes: ...
def load(content: bytes, /) -> Engine: ...

class Binding:
    name: str
    dtype: str
    shape: list[int] | None
    is_input: bool
    is_shape_tensor: bool

class Extent:
    shape: list[int] | None
    most_bytes: int | None

def bindings(engine: Engine, /) -> list[Binding]: ...
def envelope(engine: Engine, /) -> tuple[list[dict[str, Range]], int]: ...
def whole_profile(engine: Engine, index: int, /) -> dict[str, Range]: ...
def check_shapes(engine: Engine, shapes: _Shapes, /) -> None: ...
def extents(
    engine: Engine, shapes: _Shapes, values: _Shapes, thorough: bool, /
) -> list[Extent]: ...
def tensor_at(engine: Engine, address: int, dtype: str, shape: Sequence[int], /) -> Tensor: ...
def copy(source: Tensor, target: Tensor, stream: int | None) -> None: ...
def wait(engine: Engine, /) -> None: ...
def layer_times(engine: Engine, inputs: Sequence[Tensor], /) -> list[tuple[str, float]]: ...
def layers_json(engine: Engine, detailed: bool, /) -> str: ...
