"""Ray Data and the server on a cluster of two nodes, both on this machine."""

import contextlib
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet
import pytest
import ray
from ray._private.node import Node
from ray._private.parameter import RayParams

import conrod
from command import refusal
from conrod.ray import Runner, connect
from server import infer, is_alive, listeners, replicas_among, serve, wait_until
from small_models import check_dense, dense, floats, save

ROWS = 1000
DOCS = Path(__file__).parents[2] / "docs" / "serving.md"


@pytest.fixture(autouse=True)
def _fair_share_of_a_busy_machine(monkeypatch):
    monkeypatch.setenv("RAY_worker_niceness", "0")


@contextlib.contextmanager
def two_nodes():
    """The head's address, and the raylet of the second node, which has the resource `far`."""
    # The head alone must have room for both workers and for reading.
    with connect(num_cpus=3):
        address = ray.get_runtime_context().gcs_address
        # As ray.cluster_utils adds a node. Its own head would contact other hosts.
        parameters = RayParams(
            gcs_address=address,
            num_cpus=2,
            resources={"far": 1, "TPU": 0},
            object_store_memory=200_000_000,
            dashboard_agent_listen_port=0,
        )
        node = Node(parameters, head=False, shutdown_at_exit=False)
        try:
            wait_until(lambda: ray.cluster_resources().get("far"))
            yield address, psutil.Process(node.all_processes["raylet"][0].process.pid)
        finally:
            node.kill_all_processes(check_alive=False, allow_graceful=True)


@pytest.mark.parametrize("victim", ["worker", "node"])
def test_a_killed_worker_loses_and_repeats_no_row(victim, tmp_path):
    conrod.build(dense(), device="cpu").save(tmp_path / "dense.conrod")
    features = floats(ROWS, 4)
    go_on = tmp_path / "go on"

    class Watched(Runner):
        """On the second node, it stops in a block, with some of that block's results made."""

        batches = 0

        def __call__(self, batch):
            self.batches += 1
            is_far = ray.get_runtime_context().get_node_id() != head
            if is_far and self.batches == 8 and not go_on.exists():
                (tmp_path / f"{psutil.Process().pid}.stuck").touch()
                signal.pause()
            if self.batches > 10:  # so that the first node cannot finish the job alone
                while not go_on.exists():
                    time.sleep(0.05)
            return super().__call__(batch) | {"far": np.full(len(batch["id"]), is_far)}

    with two_nodes() as (_, node), ThreadPoolExecutor(1) as pool:
        head = ray.get_runtime_context().get_node_id()
        rows = ray.data.range(ROWS, override_num_blocks=20)
        job = rows.map_batches(lambda batch: batch | {"x": features[batch["id"]]}).map_batches(
            Watched,
            fn_constructor_args=[str(tmp_path / "dense.conrod")],
            batch_size=10,
            num_cpus=1,
            compute=ray.data.ActorPoolStrategy(size=2),
            scheduling_strategy="SPREAD",
        )
        results = pool.submit(job.take_all)
        try:
            wait_until(lambda: results.done() or list(tmp_path.glob("*.stuck")))
            assert not results.done(), results.exception()
            family = [node, *node.children(recursive=True)]
            (worker,) = (each for each in family if (tmp_path / f"{each.pid}.stuck").exists())
        finally:
            go_on.touch()
        for each in family if victim == "node" else [worker]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        got = sorted(results.result(600), key=lambda row: row["id"])

    assert [row["id"] for row in got] == list(range(ROWS))
    check_dense(np.stack([row["y"] for row in got]), features)
    assert not all(row["far"] for row in got)


def test_replicas_spread_over_a_cluster_that_outlives_the_server(tmp_path):
    with two_nodes() as (address, node):
        model = save(dense(), tmp_path / "dense.onnx")
        with serve(model, "--address", address, "--replicas", 2) as server:
            (far,) = replicas_among(node.children(recursive=True))
            check_dense(infer(server.client(), "dense", {"x": floats(2, 4)})["y"], floats(2, 4))
            everything = psutil.Process().children(recursive=True)
            assert listeners(everything) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
            assert "already runs" in refusal("serve", model, "--address", address, "--port", 0)
        wait_until(lambda: not is_alive(far))
        assert sum(each["Alive"] for each in ray.nodes()) == 2


def test_a_server_starts_beside_a_job_that_holds_cores(tmp_path):
    with connect(num_cpus=2):
        ray.get((job := ray.util.placement_group([{"CPU": 1}])).ready())
        wait_until(lambda: ray.available_resources().get("CPU") == 1)
        address = ray.get_runtime_context().gcs_address
        with serve(save(dense(), tmp_path / "dense.onnx"), "--address", address) as server:
            check_dense(infer(server.client(), "dense", {"x": floats(2, 4)})["y"], floats(2, 4))
        ray.util.remove_placement_group(job)


def test_the_example_in_the_docs(tmp_path):
    example = re.search(r"```python\n(import[^`]*map_batches[^`]*)```", DOCS.read_text())[1]
    (tmp_path / "example.py").write_text(example)
    (tmp_path / "examples").symlink_to(DOCS.parents[1] / "examples")
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True, timeout=600)

    digits = tmp_path / "examples" / "digits"
    want = conrod.build(digits / "digits.onnx").run({"image": np.load(digits / "digits.npy")})
    table = pyarrow.parquet.read_table(tmp_path / "results").sort_by("id")
    assert table["digit"].to_pylist() == want["digit"].tolist()
