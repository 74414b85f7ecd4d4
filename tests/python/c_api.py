"""libconrod through ctypes, with the structs as its first release lays them out."""

import ctypes as c
import functools

import numpy as np
from onnx import helper

from toolchain import built

LOG = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p)
SIZES = c.POINTER(c.c_int64)


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


def sized(kind, **values):
    return kind(**({"size": c.sizeof(kind)} | values))


Tensor = struct(
    size=c.c_size_t,
    dtype=c.c_int32,
    memory=c.c_int32,
    rank=c.c_size_t,
    shape=SIZES,
    data=c.c_void_p,
)
Shape = struct(input=c.c_char_p, rank=c.c_size_t, sizes=SIZES)
Options = struct(
    size=c.c_size_t,
    device=c.c_char_p,
    threads=c.c_int64,
    precision=c.c_char_p,
    shapes=c.POINTER(Shape),
    shape_count=c.c_size_t,
    log=LOG,
    user=c.c_void_p,
)
Port = struct(
    size=c.c_size_t, name=c.c_char_p, type=c.c_char_p, dtype=c.c_int32, rank=c.c_int32, shape=SIZES
)
Description = struct(
    size=c.c_size_t,
    device=c.c_char_p,
    precision=c.c_char_p,
    input_count=c.c_size_t,
    inputs=c.POINTER(c.POINTER(Port)),
    output_count=c.c_size_t,
    outputs=c.POINTER(c.POINTER(Port)),
)


class FailureError(Exception):
    pass


@functools.cache
def library():
    loaded = c.CDLL(str(built("libconrod.so.1")))
    loaded.conrod_last_error.restype = loaded.conrod_version.restype = c.c_char_p
    loaded.conrod_engine_describe.restype = c.POINTER(Description)
    return loaded


def call(name, *arguments):
    """Passes structs by address."""
    passed = [c.byref(each) if isinstance(each, c.Structure) else each for each in arguments]
    if getattr(library(), "conrod_" + name)(*passed) != 0:
        raise FailureError(library().conrod_last_error().decode())


def make(name, *arguments):
    handle = c.c_void_p()
    call(name, *arguments, c.byref(handle))
    return handle


def build(model, options=None):
    content = model.SerializeToString()
    options = options or sized(Options, device=b"cpu")
    return make("engine_build_from_memory", content, c.c_size_t(len(content)), options)


def sizes(shape):
    return (c.c_int64 * len(shape))(*shape)


def tensor(array, kind=Tensor, **changes):
    fields = {
        "dtype": helper.np_dtype_to_tensor_dtype(array.dtype),
        "rank": array.ndim,
        "shape": sizes(array.shape),
        "data": array.ctypes.data,
    }
    return sized(kind, **(fields | changes))


def ask(function, context, name):
    answer = sized(Tensor)
    call(function, context, name, answer)
    return answer


def output(context, name):
    """A copy of an output on the host."""
    found = ask("context_get_output", context, name)
    array = np.empty(found.shape[: found.rank], helper.tensor_dtype_to_np_dtype(found.dtype))
    c.memmove(array.ctypes.data, found.data, array.nbytes)
    return array
