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


@pytest.fixture(autouse=True)
def _take_turns_if_asked(monkeypatch):
    """racecheck can lose a launch, and then hang, when several threads run at once."""
    if os.environ.get("CONROD_TAKE_TURNS") != "1":
        return
    turn, run_at_once = threading.Lock(), conrod.Engine.run

    def run_in_turn(*arguments, **options):
        with turn:
            return run_at_once(*arguments, **options)

    monkeypatch.setattr(conrod.Engine, "run", run_in_turn)


def bits(outputs):
    return [(each.dtype, each.shape, each.tobytes()) for each in outputs.values()]


def check_threads_agree(engine, feeds):
    """The threads come first, so that they also race for all that a first run makes."""
    start = threading.Barrier(THREADS)

    def work(thread):
        start.wait()
        turns = [(thread + turn) % len(feeds) for turn in range(len(feeds) + 2)]
        return [(turn, bits(engine.run(feeds[turn]))) for turn in turns]

    with ThreadPoolExecutor(THREADS) as pool:
        together = [run for runs in pool.map(work, range(THREADS)) for run in runs]
    alone = [bits(engine.run(each)) for each in feeds]
    assert [turn for turn, got in together if got != alone[turn]] == []
    return alone


@pytest.mark.parametrize("name", CASES)
def test_eight_threads_give_the_bits_of_one(name, device):
    feeds = [feed(name, batch) for batch in range(1, THREADS + 1)]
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


def test_threads_build_save_and_load_at_once(device, tmp_path):
    x = models.floats(3, 4)

    def work(_):
        conrod.build(models.dense(), device, threads=2).save(tmp_path / "e")
        return conrod.load(tmp_path / "e", device, threads=2).run({"x": x})["y"]

    with ThreadPoolExecutor(THREADS) as pool:
        for y in pool.map(work, range(2 * THREADS)):
            models.check_dense(y, x)


def test_stopping_one_threads_run_leaves_the_others_alone(device):
    engine, x = conrod.build(models.endless(), device, threads=2), models.floats(2)
    finite = {"trips": np.array(50), "x": x}

    def work(turn):
        if turn % 2 == 0:
            with pytest.raises(conrod.Error, match="time limit"):
                engine.run({"trips": np.array(2**62), "x": x}, timeout=0.02)
        return bits(engine.run(finite))

    with ThreadPoolExecutor(THREADS) as pool:
        together = list(pool.map(work, range(4 * THREADS)))
    assert together == [bits(engine.run(finite))] * len(together)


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
