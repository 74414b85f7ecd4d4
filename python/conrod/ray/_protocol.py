"""The messages of the Open Inference Protocol (KServe v2), with Triton's binary tensors."""

from __future__ import annotations

import json
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from conrod._native import Error
from conrod.ray import _tensors
from conrod.ray._model import Contract, Port

HEADER_LENGTH = "Inference-Header-Content-Length"
VERSION = "1"

_T = TypeVar("_T")
_KINDS = {
    str: "a string",
    list: "an array",
    dict: "an object",
    int: "an integer",
    bool: "a boolean",
}
_MOST_AXES = 32


class RequestError(Exception):
    """A request that gets no result, and the HTTP status that says so."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Inference(NamedTuple):
    id: str | None
    inputs: dict[str, NDArray[Any]]
    # The outputs that are wanted, and whether as bytes.
    outputs: dict[str, bool]


def check_servable(name: str, contract: Contract) -> None:
    for port in contract.inputs + contract.outputs:
        if port.dtype not in _tensors.DATATYPES:
            raise Error(
                f"{name!r} cannot be served: the protocol has no type for {port.name!r}, "
                f"which is {port.dtype or 'not a tensor of one known type'}\n"
                "  end the model at tensors of numbers, booleans or strings"
            )


def _datatype(port: Port) -> str:
    return _tensors.DATATYPES[str(port.dtype)]


def _shape(port: Port) -> list[int]:
    return [-1] if port.shape is None else port.shape


def metadata(name: str, contract: Contract) -> dict[str, Any]:
    def describe(ports: list[Port]) -> list[dict[str, Any]]:
        return [{"name": p.name, "datatype": _datatype(p), "shape": _shape(p)} for p in ports]

    return {
        "name": name,
        "versions": [VERSION],
        "platform": "conrod",
        "inputs": describe(contract.inputs),
        "outputs": describe(contract.outputs),
    }


def configuration(name: str, contract: Contract, max_batch: int) -> dict[str, Any]:
    """Triton's, in which a model that batches has its first axis left out."""
    batches = contract.batching_obstacle is None

    def describe(port: Port) -> dict[str, Any]:
        datatype = "STRING" if port.dtype == "string" else _datatype(port)
        dims = _shape(port)[1 if batches else 0 :]
        return {"name": port.name, "data_type": f"TYPE_{datatype}", "dims": dims}

    return {
        "name": name,
        "platform": "conrod",
        "max_batch_size": max_batch if batches else 0,
        "input": [describe(port) | {"format": "FORMAT_NONE"} for port in contract.inputs],
        "output": [describe(port) for port in contract.outputs],
    } | ({"dynamic_batching": {}} if batches and max_batch > 1 else {})


def _optional(owner: dict[str, Any], where: str, key: str, kind: type[_T]) -> _T | None:
    value = owner.get(key)
    if value is not None and type(value) is not kind:
        raise RequestError(f"{key!r} of {where} must be {_KINDS[kind]}, not {value!r:.40}")
    return value


def _required(owner: dict[str, Any], where: str, key: str, kind: type[_T]) -> _T:
    if (value := _optional(owner, where, key, kind)) is None:
        raise RequestError(f"{where} lacks {key!r}")
    return value


def _parameters(owner: dict[str, Any], where: str) -> dict[str, Any]:
    parameters = _optional(owner, where, "parameters", dict) or {}
    # To ignore these would be to answer another question than was asked.
    for key in ("classification", "shared_memory_region", "sequence_id"):
        if parameters.get(key):
            raise RequestError(f"{where} has the parameter {key!r}, which is not supported")
    return parameters


def _named(items: list[Any], role: str, ports: list[Port]) -> dict[str, dict[str, Any]]:
    names = [port.name for port in ports]
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        if not isinstance(item, dict):
            raise RequestError(f"each {role} must be an object, not {item!r:.40}")
        name = _required(item, f"an {role}", "name", str)
        if name not in names:
            known = ", ".join(map(repr, names))
            raise RequestError(f"the model has no {role} {name!r:.200}; its {role}s: {known}")
        if name in found:
            raise RequestError(f"the {role} {name!r} is named twice")
        found[name] = item
    return found


def _read_input(item: dict[str, Any], port: Port, rest: memoryview) -> tuple[NDArray[Any], int]:
    """The tensor, and how many bytes of `rest` were its own."""
    where = f"the input {port.name!r}"
    datatype = _required(item, where, "datatype", str)
    if datatype != _datatype(port):
        raise RequestError(f"{where} must be {_datatype(port)}, not {datatype!r:.40}")
    shape = _required(item, where, "shape", list)
    if len(shape) > _MOST_AXES or not all(type(n) is int and 0 <= n < 1 << 40 for n in shape):
        raise RequestError(f"the shape of {where} must be a list of sizes, not {shape!r:.80}")
    size = _optional(_parameters(item, where), where, "binary_data_size", int)
    try:
        if size is None:
            return _tensors.from_json(_required(item, where, "data", list), datatype, shape), 0
        if item.get("data") is not None:
            raise ValueError("it has both 'data' and 'binary_data_size'")
        if not 0 <= size <= len(rest):
            raise ValueError(
                f"its 'binary_data_size' is {size}, and {len(rest)} bytes are left after the JSON, "
                f"whose length the header {HEADER_LENGTH} gives"
            )
        return _tensors.from_bytes(rest[:size], datatype, shape), size
    except ValueError as error:
        raise RequestError(f"{where} cannot be read: {error}") from None


def _split(body: bytes, header_length: str | None) -> tuple[dict[str, Any], memoryview]:
    length = len(body)
    if header_length is not None:
        text = header_length.strip()
        if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= length):
            raise RequestError(
                f"{HEADER_LENGTH} is {header_length!r:.40}, and the body has {length} bytes"
            )
        length = int(text)
    try:
        request = json.loads(body[:length])
    except (ValueError, RecursionError) as error:
        raise RequestError(f"the request is not JSON: {error}") from None
    if not isinstance(request, dict):
        raise RequestError("the request must be a JSON object with 'inputs'")
    return request, memoryview(body)[length:]


def read_request(body: bytes, header_length: str | None, contract: Contract) -> Inference:
    request, rest = _split(body, header_length)
    where = "the request"
    ports = {port.name: port for port in contract.inputs}
    inputs = {}
    given = _named(_required(request, where, "inputs", list), "input", contract.inputs)
    for name, item in given.items():
        inputs[name], size = _read_input(item, ports[name], rest)
        rest = rest[size:]
    if rest:
        raise RequestError(f"{len(rest)} bytes at the end of the body belong to no input")

    binary = bool(_optional(_parameters(request, where), where, "binary_data_output", bool))
    wanted = _named(_optional(request, where, "outputs", list) or [], "output", contract.outputs)
    outputs = {}
    for name, item in (wanted or {port.name: {} for port in contract.outputs}).items():
        place = f"the output {name!r}"
        asked = _optional(_parameters(item, place), place, "binary_data", bool)
        outputs[name] = binary if asked is None else asked
    return Inference(_optional(request, where, "id", str), inputs, outputs)


def write_response(
    model: str, inference: Inference, results: dict[str, NDArray[Any]]
) -> tuple[bytes, dict[str, str]]:
    """The body and the headers."""
    outputs, blobs = [], []
    for name, binary in inference.outputs.items():
        array = results[name]
        output: dict[str, Any] = {
            "name": name,
            "datatype": _tensors.datatype_of(array),
            "shape": array.shape,
        }
        if binary:
            blobs.append(_tensors.to_bytes(array))
            outputs.append(output | {"parameters": {"binary_data_size": len(blobs[-1])}})
            continue
        try:
            outputs.append(output | {"data": _tensors.to_json(array)})
        except ValueError:
            raise RequestError(f"the output {name!r} is not UTF-8: ask for binary data") from None
    response = {"model_name": model, "model_version": VERSION, "outputs": outputs}
    if inference.id is not None:
        response["id"] = inference.id
    text = json.dumps(response, separators=(",", ":")).encode()
    if not blobs:
        return text, {"Content-Type": "application/json"}
    headers = {"Content-Type": "application/octet-stream", HEADER_LENGTH: str(len(text))}
    return b"".join([text, *blobs]), headers
