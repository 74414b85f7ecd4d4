"""What runs ask of the idle GPU's driver. test_streams.py runs each function in a process."""

import ctypes as c
import faulthandler
import sys
import tempfile

import numpy as np
import pytest

import conrod
from c_api import FailureError, Options, ask, build, call, make, sized, tensor
from small_models import floats, parse
from toolchain import custom

STREAM, OTHER = 0x1000, 0x2000
DRIVER = c.CDLL("libcuda.so.1")
DRIVER.idle_gpu_calls.restype = c.c_char_p
CHAIN = parse("(float[4] x) => (float[4] y) { [first] r = Relu(x) [second] y = Softmax(r) }")
X = floats(4)


def calls():
    """Those since the last time, but for changes of context."""
    lines = map(str.split, DRIVER.idle_gpu_calls().decode().splitlines())
    return [(name, int(stream), mode) for name, stream, mode in lines if "cuCtx" not in name]


def on(stream, log):
    return [name for name, used, _ in log if used == stream]


def context_of(model, memory=1):
    """The idle GPU's memory is the host's, so X serves as either."""
    context = make("context_create", build(model, sized(Options, device=b"cuda")))
    call("context_set_input", context, b"x", tensor(X, memory=memory))
    return context


def enqueue(context, stream=STREAM):
    calls()
    call("context_enqueue", context, c.c_void_p(stream))
    return calls()


def capture(context, runs=1):
    DRIVER.cuStreamBeginCapture_v2(c.c_void_p(STREAM), 0)
    try:
        return [each for _ in range(runs) for each in enqueue(context)]
    finally:
        DRIVER.cuStreamEndCapture(c.c_void_p(STREAM))


def output_address(context):
    return ask("context_get_output", context, b"y").data


def a_capture_gets_only_kernels_and_keeps_its_memory():
    context = context_of(CHAIN)
    kernels = on(STREAM, enqueue(context)).count("cuLaunchKernelEx")
    assert kernels > 0
    addresses = set()
    for warm_runs, warm_stream in [(0, STREAM), (3, STREAM), (3, OTHER), (0, STREAM)]:
        for _ in range(warm_runs):
            log = enqueue(context, warm_stream)
            assert output_address(context) not in addresses
        assert warm_runs == 0 or "cuGraphLaunch" in on(warm_stream, log)
        log = capture(context, runs=3)
        assert on(STREAM, log) == ["cuLaunchKernelEx"] * 3 * kernels
        assert all(mode == "relaxed" and name != "cuMemFree_v2" for name, _, mode in log)
        addresses.add(output_address(context))
    assert len(addresses) == 4
    assert {mode for _, _, mode in enqueue(context)} == {"strict"}


def a_run_that_needs_the_host_is_refused_before_it_spoils_the_capture():
    counting = parse("(float[4] x) => (int64[1,?] y) { y = NonZero(x) }")
    for context in (context_of(CHAIN, memory=0), context_of(counting)):
        with pytest.raises(FailureError, match="being captured, but this run needs the host"):
            capture(context)
        assert set(on(STREAM, calls())) <= {"cuLaunchKernelEx", "cuStreamEndCapture"}
        enqueue(context)


def a_librarys_kernel_gets_the_stream_and_device_memory():
    call("load_plugin", sys.argv[2].encode())
    direct = "(float[4] x) => (uint64[5] y) { y = test.Witness(x, w) }"
    context = context_of(custom(direct, w=floats(4)))
    seen = []
    for log in (enqueue(context), enqueue(context), capture(context)):
        # The one copy hands over the output.
        assert [name for name in on(STREAM, log) if "Event" not in name] == ["cuMemcpyAsync"]
    for _ in range(2):
        enqueue(context)
        seen.append(list((c.c_uint64 * 5).from_address(output_address(context))))
    assert seen[0][:4] == [STREAM, 1, X.ctypes.data, 1]
    assert seen[0] == seen[1]

    between = "(float[4] x) => (float[4] y) { r = Relu(x) p = test.GpuOnly(r) y = Neg(p) }"
    context = context_of(custom(between))
    assert on(STREAM, enqueue(context)) == ["cuLaunchKernelEx"] * 2 + ["cuEventRecord"]
    assert on(STREAM, capture(context)) == ["cuLaunchKernelEx"] * 2


def a_python_kernel_is_ordered_with_the_streams_that_it_uses():
    kept = []

    @conrod.operator("test::Same", "T[...] -> T[...]", device="cuda")
    def same(x, stream):
        assert (stream, x.__dlpack_device__(), x.shape) == (STREAM, (2, 0), (4,))
        calls()
        x.__dlpack__(stream=OTHER)
        kept.append(x)
        return x

    engine = conrod.build(
        custom("(float[4] x) => (float[4] y) { y = test.Same(x) }"), device="cuda"
    )
    np.testing.assert_array_equal(engine.run({"x": X}, stream=STREAM)["y"], X)
    ordering = [(name, stream) for name, stream, _ in calls() if stream]
    assert DRIVER.idle_gpu_calls_under_gil() == 0
    assert ordering[:7] == [
        ("cuEventRecord", STREAM),
        ("cuStreamWaitEvent", OTHER),
        ("cuEventRecord", OTHER),
        ("cuStreamWaitEvent", STREAM),
        ("cuMemcpyAsync", STREAM),
        ("cuEventRecord", STREAM),
        ("cuStreamWaitEvent", OTHER),
    ]
    with pytest.raises(conrod.Error, match="lasts only until its function returns"):
        kept[0].__dlpack__(stream=OTHER)


def an_engine_calls_the_driver_without_the_gil_from_build_to_end():
    calls()
    with tempfile.TemporaryDirectory() as folder:
        conrod.build(CHAIN, "cuda").save(f"{folder}/e")
        conrod.load(f"{folder}/e", "cuda").run({"x": X})
    assert [name for name, _, _ in calls()].count("cuModuleUnload") > 0
    assert DRIVER.idle_gpu_calls_under_gil() == 0


def outputs_on_the_card(engine, count):
    native = [conrod._native.from_array(X, "float32")]
    return [engine._engine.run(native, None, True, [])[0] for _ in range(count)]


def an_output_is_handed_over_without_the_gil():
    engine = conrod.build(CHAIN, "cuda")
    (output,) = outputs_on_the_card(engine, 1)
    calls()
    output.hand_over(OTHER)
    assert on(OTHER, calls()) == ["cuStreamWaitEvent"]
    assert DRIVER.idle_gpu_calls_under_gil() == 0


def an_output_can_be_dropped_while_its_engine_frees_memory():
    """Freeing waits for the whole card, so nothing that a tensor needs is locked meanwhile."""
    engine = conrod.build(CHAIN, "cuda")
    outputs = outputs_on_the_card(engine, 8)
    del outputs[4:]  # these become spare blocks
    faulthandler.dump_traceback_later(60, exit=True)
    drop_one = c.CFUNCTYPE(None)(lambda: outputs and outputs.pop())
    DRIVER.idle_gpu_on_free(drop_one)
    del engine
    DRIVER.idle_gpu_on_free(None)
    assert outputs == []


def print_allocations():
    weights = {
        "a": floats(4, 11),
        "b": floats(11, 3),
        "many": np.array([20000]),
        "k": np.array([7]),
    }
    context = context_of(parse(f"(float[4] x) => (y) {{ {sys.argv[2]} }}", **weights))
    show = c.CFUNCTYPE(None, c.c_size_t)(print)
    DRIVER.idle_gpu_on_allocate(show)
    enqueue(context)
    DRIVER.idle_gpu_on_allocate(None)


def two_named_nodes():
    enqueue(context_of(CHAIN))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
