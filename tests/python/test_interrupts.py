"""Ctrl-C and the end of the interpreter, each in a process of its own."""

import signal
import subprocess
import sys
import textwrap

import pytest

import small_models as models
from toolchain import custom


def python(script, *arguments):
    """A thread that must run for these scripts to end also shows that the GIL is released."""
    preamble = f"""
        import os, signal, sys, threading, time
        import numpy as np
        import conrod
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def press_ctrl_c_soon():
            threading.Timer(0.2, os.kill, [os.getpid(), {signal.SIGINT}]).start()
    """
    code = textwrap.dedent(preamble) + textwrap.dedent(script)
    command = [sys.executable, "-c", code, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture
def endless(tmp_path):
    return models.save(models.endless(), tmp_path / "m.onnx")


def test_ctrl_c_stops_a_build(device, tmp_path):
    script = """
        try:
            press_ctrl_c_soon()
            conrod.build(sys.argv[1], sys.argv[2], shapes=[{"v0": (n, 8)} for n in range(1, 1000)])
        except KeyboardInterrupt:
            print("stopped")
    """
    model = models.save(models.slow_to_build(), tmp_path / "m.onnx")
    assert python(script, model, device) == "stopped\n"


def test_ctrl_c_stops_an_endless_run_and_the_engine_goes_on(device, endless):
    script = """
        engine = conrod.build(sys.argv[1], sys.argv[2])
        try:
            press_ctrl_c_soon()
            engine.run({"trips": 2**60, "x": [1, 2]})
        except KeyboardInterrupt:
            print(engine.run({"trips": 0, "x": [1, 2]})["y"])
    """
    assert python(script, endless, device) == "[1. 2.]\n"


def test_the_interpreter_ends_while_a_daemon_thread_runs(endless):
    script = """
        engine = conrod.build(sys.argv[1], "cpu")
        def serve():
            while True:
                engine.run({"trips": 3, "x": [1, 2]})
        threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.1)
        print("done")
    """
    assert python(script, endless) == "done\n"


@pytest.mark.parametrize("result", ["x", "time.sleep(0.001) or x", "np.asarray(SlowToDrop(2))"])
def test_the_interpreter_ends_while_daemon_threads_are_in_and_out_of_a_plugin(result, tmp_path):
    nodes = "a = test.Same(x) b = test.Same(a) y = test.Same(b)"
    model = custom(f"(float[2] x) => (float[2] y) {{ {nodes} }}")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    script = f"""
        class SlowToDrop(np.ndarray):
            def __new__(cls, length):
                return super().__new__(cls, length, np.float32)
            def __del__(self, sleep=time.sleep):
                sleep(0.001)
        @conrod.operator("test::Same", "T[...] -> T[...]")
        def same(x):
            return {result}
        engine = conrod.build(sys.argv[1], "cpu")
        def serve():
            while True:
                engine.run({{"x": [1, 2]}})
        for _ in range(3):
            threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.1)
        print("done")
    """
    assert python(script, tmp_path / "model.onnx") == "done\n"
