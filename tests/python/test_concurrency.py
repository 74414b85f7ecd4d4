"""Threads, forks, and the same bits every time."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import conrod
import small_models as models
from layer_models import CASES, feed
from random_graphs.check import generate
from toolchain import run

THREADS = 8


def bits(outputs):
    return [(each.dtype, each.shape, each.tobytes()) for each in outputs.values()]


def check_threads_agree(engine, feeds):
    alone = [bits(engine.run(each)) for each in feeds]
    start = threading.Barrier(THREADS)

    def work(thread):
        start.wait()
        turns = [(thread + turn) % len(feeds) for turn in range(2 * len(feeds))]
        return [turn for turn in turns if bits(engine.run(feeds[turn])) != alone[turn]]

    with ThreadPoolExecutor(THREADS) as pool:
        assert list(pool.map(work, range(THREADS))) == [[]] * THREADS
    return alone


@pytest.mark.parametrize("name", CASES)
def test_eight_threads_give_the_bits_of_one(name, device):
    feeds = [feed(name, batch) for batch in (1, 2, 3, 5)]
    shapes = {key: value.shape for key, value in feeds[1].items()}
    check_threads_agree(conrod.build(CASES[name][0](), device, shapes=shapes, threads=3), feeds)


@pytest.mark.parametrize("seed", range(1000, 1040))
def test_any_graph_gives_the_same_bits_in_threads_and_once_loaded(seed, device, tmp_path):
    graph, outputs = generate(seed)
    model = graph.model(outputs)
    feeds = [{x.name: each[x.name] for x in model.graph.input} for each in graph.feeds]
    engine = conrod.build(model, device, threads=2)
    alone = check_threads_agree(engine, feeds)
    engine.save(tmp_path / "e")
    loaded = conrod.load(tmp_path / "e", device, threads=2, retune=False)
    assert [bits(loaded.run(each)) for each in feeds] == alone


def test_threads_plan_a_deferred_region_at_once(device):
    text = "(float[2,3,4] x, int64[n] axes) => (y) { y = ReduceSum <keepdims = 0> (x, axes) }"
    engine, x = conrod.build(models.parse(text), device), models.floats(2, 3, 4)
    choices = [(0,), (1,), (2,), (0, 2)] * THREADS
    with ThreadPoolExecutor(THREADS) as pool:
        sums = pool.map(lambda axes: engine.run({"x": x, "axes": np.array(axes)})["y"], choices)
        for axes, got in zip(choices, sums, strict=True):
            np.testing.assert_allclose(got, x.sum(axes), rtol=1e-5, atol=1e-5)


def in_python(script, *arguments):
    return run(sys.executable, "-c", script, *arguments, cwd=Path(__file__).parent).stdout


def test_a_build_lets_other_threads_run(tmp_path):
    """The build waits on a pipe, which only another thread fills."""
    os.mkfifo(tmp_path / "pipe")
    script = """if True:
        import faulthandler, pathlib, sys, threading
        import conrod, small_models
        faulthandler.dump_traceback_later(60, exit=True)
        pipe, content = pathlib.Path(sys.argv[1]), small_models.dense().SerializeToString()
        threading.Timer(0.2, pipe.write_bytes, [content]).start()
        print(conrod.build(pipe, "cpu").device)
        """
    assert in_python(script, tmp_path / "pipe") == "cpu\n"


def test_a_forked_child_runs_and_builds_while_the_parents_threads_run():
    script = """if True:
        import os, signal, threading
        import conrod
        from small_models import check_dense, dense, floats
        engine = conrod.build(dense(), "cpu", threads=2)
        small, large = floats(1, 4), floats(4000, 4)
        stop = threading.Event()

        def keep_running(x):
            while not stop.is_set():
                engine.run({"x": x})

        def count_threads():
            return len(os.listdir("/proc/self/task"))

        threads = [threading.Thread(target=keep_running, args=[x]) for x in (small, small, large)]
        for thread in threads:
            thread.start()
        statuses = set()
        for turn in range(60):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                before = count_threads()
                y = engine.run({"x": large})["y"]
                has_helper = count_threads() == before + 1
                check_dense(y[:8], large[:8])
                if turn % 10 == 0:
                    check_dense(conrod.build(dense(), "cpu").run({"x": small})["y"], small)
                del engine
                os._exit(7 if has_helper else 1)
            statuses.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        stop.set()
        print(statuses)
        """
    assert in_python(script) == "{7}\n"
