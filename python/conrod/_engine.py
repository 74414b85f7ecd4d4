from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from conrod import _arguments, _native, _preprocess, _samples, _verify
from conrod._call import Call, Port

Path = str | os.PathLike[str]
Shapes = Mapping[str, Sequence[int]]


class _ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...  # noqa: N802


class _Event(Protocol):
    def is_set(self) -> bool: ...


def _ports(ports: list[_native.Port]) -> list[Port]:
    return [Port(port.name, port.type, port.dtype, port.is_sequence) for port in ports]


def _check_names(what: str, given: Any, known: frozenset[str], fail: Callable[[str], None]) -> None:
    if not isinstance(given, dict | Mapping):
        _arguments.refuse(what, "a dict of arrays by name", given)
    for name in given:
        if name not in known:
            fail(_arguments.text(f"each name in {what}", name))


class Engine:
    """A model that is tuned and ready to run, from any number of threads.

    `conrod.build` and `conrod.load` make one.
    """

    __module__ = "conrod"

    def __init__(self, engine: _native.Engine) -> None:
        if not isinstance(engine, _native.Engine):
            raise _native.Error("an Engine is made by conrod.build or conrod.load")
        self._engine = engine
        self._inputs = _ports(engine.inputs())
        self._outputs = _ports(engine.outputs())
        self._output_order = [port.name for port in self._outputs]
        self._input_names = frozenset(port.name for port in self._inputs)
        self._output_names = frozenset(self._output_order)

    def __del__(self, release: Callable[[], None] = _native.release_dropped) -> None:
        # A GPU engine holds its last inputs to the end, and can only queue their release.
        self.__dict__.pop("_engine", None)
        release()

    @property
    def device(self) -> str:
        """Where it runs: "cpu", or a GPU such as "cuda:0"."""
        return self._engine.device()

    @property
    def precision(self) -> str:
        """What it computes in, which is wider than was asked for if the device lacks that."""
        return self._engine.precision()

    @property
    def pins(self) -> dict[str, str]:
        """The pins that it was given and those that its build chose, as `build` takes them."""
        return dict(self._engine.pins())

    def run(
        self,
        inputs: Mapping[str, Any],
        *,
        stream: int | None = None,
        out: Mapping[str, Any] | None = None,
        timeout: float | None = None,
        cancel: _Event | None = None,
    ) -> dict[str, Any]:
        """The outputs by name, in the model's order. They are the caller's to keep.

        numpy in gives numpy out, and DLPack in gives DLPack out. With `stream`, a raw CUDA stream,
        the work is only enqueued there. `out` holds buffers to write outputs into, by name. The run
        fails once it has taken `timeout` seconds, or once `cancel`, a `threading.Event`, is set.
        """
        engine = self._engine
        _check_names("inputs", inputs, self._input_names, engine.check_input_name)
        if out is not None:
            _check_names("out", out, self._output_names, engine.check_output_name)
        call = Call(None if stream is None else _arguments.stream(stream))
        timeout = None if timeout is None else _arguments.seconds(timeout)
        is_cancelled = None if cancel is None else _arguments.event(cancel)
        values = [(port, inputs.get(port.name)) for port in self._inputs]
        try:
            return call.run(engine, values, self._output_order, out or {}, timeout, is_cancelled)
        finally:
            _native.release_dropped()

    def verify(
        self,
        samples: _samples.Samples | None = None,
        *,
        tolerance: float | None = None,
        expect: _verify.Expected | None = None,
        against: Path | bytes | _ModelProto | None = None,
        nodes: bool = False,
    ) -> _verify.Verification:
        """Compares the engine with its model as written, and finds where it first goes wrong.

        A difference is a result, not an error: look at `ok`.

        Args:
            samples: Inputs as `run` takes them, an iterable of those, or the path of a folder or an
                .npz. By default they are made up.
            tolerance: The relative error to allow. By default, the one that the engine was built
                to, or else what suits its precision.
            expect: One sample's outputs, by name or in order, to compare with in the model's place.
            against: Another ONNX model, to compare with in this one's place.
            nodes: Also measure the error after every node.
        """
        return _verify.verify(self._engine, samples, tolerance, expect, against, nodes)

    def save(self, path: Path) -> None:
        """Writes an engine file, which loads on any device. It appears whole or not at all."""
        self._engine.save(_arguments.path(path))

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name}: {port.type}" for port in ports)
            for ports in (self._inputs, self._outputs)
        )
        return f"<conrod.Engine ({inputs}) -> ({outputs}) on {self.device} in {self.precision}>"


def build(
    model: Path | bytes | _ModelProto,
    device: str = "auto",
    precision: str | None = None,
    shapes: Shapes | Sequence[Shapes] | None = None,
    threads: int | None = None,
    *,
    preprocess: _preprocess.Preprocess | None = None,
    pins: Mapping[str, str] | None = None,
    samples: _samples.Samples | None = None,
    tolerance: float | None = None,
    calibration: str | None = None,
    effort: str = "normal",
    workspace: int | None = None,
    _ranges: Mapping[str, tuple[float, float]] | None = None,
    _means: Mapping[str, list[float]] | None = None,
) -> Engine:
    """Tunes an ONNX model, given as a path, as bytes or as an `onnx.ModelProto`.

    Args:
        device: "auto", "cpu", "cuda", or a GPU by number such as "cuda:1".
        precision: "fp32", "tf32", "fp16", "bf16", "int8" or "best". By default "fp32", or with a
            tolerance "best". Inputs and outputs keep the model's types.
        shapes: What to tune for: shapes by input name, or a list of such dicts. The engine still
            runs any shape that the model allows.
        threads: CPU threads; by default, the cores that this process may use.
        preprocess: Work on pictures to put in front of the model, as `--preprocess` takes it.
        pins: Nodes to keep wider, as in `{"/head/*": "fp32"}`. The last match holds.
        samples: Real inputs, to calibrate int8 and to measure errors on: the path of a folder or an
            .npz, a dict of arrays that hold many, or an iterable of inputs as `run` takes them.
        tolerance: The relative error to stay within on the samples, by keeping few nodes in fp32.
        calibration: How int8 finds its ranges: "percentile" (the default), "minmax" or "entropy".
        effort: How long a GPU's kernels are tuned: "low" times none, and "high" the most.
        workspace: The most bytes of scratch memory for a convolution or a product on a GPU.
    """
    source, is_path = _arguments.model(model)
    return Engine(
        _native.build(
            source,
            is_path,
            None if precision is None else _arguments.text("precision", precision),
            _arguments.shapes(shapes),
            _arguments.text("device", device),
            _arguments.threads(threads),
            _preprocess.settings(preprocess),
            _arguments.pins(pins),
            _samples.source(samples, dict_is_stack=True),
            _arguments.tolerance(tolerance),
            None if calibration is None else _arguments.text("calibration", calibration),
            _arguments.text("effort", effort),
            None if workspace is None else _arguments.integer("workspace", workspace, 62),
            dict(_ranges or {}),
            dict(_means or {}),
        )
    )


def load(
    path: Path,
    device: str = "auto",
    threads: int | None = None,
    *,
    retune: bool = True,
    cached_kernels: bool = True,
) -> Engine:
    """Opens an engine file. On another device or release it tunes again, and logs that it did.

    Args:
        retune: If false, it fails instead of tuning again, and names what has changed.
        cached_kernels: If false, the GPU code that the file holds is not used. For a file from
            someone whose programs you would not run.
    """
    return Engine(
        _native.load(
            _arguments.path(path),
            _arguments.text("device", device),
            _arguments.threads(threads),
            _arguments.flag("retune", retune),
            _arguments.flag("cached_kernels", cached_kernels),
        )
    )
