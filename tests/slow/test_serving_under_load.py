"""A server with several models and replicas, under many clients and with a replica killed."""

import http.client
import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

import conrod
from benchmarks import detectors
from detections import assert_same_outputs, onnxruntime_outputs
from server import infer, is_alive, replicas_among, serve, wait_until
from small_models import check_dense, dense, endless, floats, parse, save
from toolchain import EXAMPLES, compile_plugin

CLIENTS = 16
SIZES = [(480, 640), (300, 300), (640, 360), (121, 333), (720, 1280), (64, 48)]


def from_every_client(server, work):
    with ThreadPoolExecutor(CLIENTS) as pool:
        return list(pool.map(lambda number: work(server.client(), number), range(CLIENTS)))


def test_ssd_is_right_for_mixed_sizes_from_16_clients(tmp_path, device):
    model = detectors.ssd()
    conrod.build(model, device=device).save(tmp_path / "ssd.conrod")
    feeds = [
        {"input_tensor": detectors.picture(*SIZES[seed % len(SIZES)], seed)}
        for seed in range(CLIENTS)
    ]
    wanted = onnxruntime_outputs(model, feeds)

    def send_three(client, number):
        for index in np.arange(number, number + 3) % CLIENTS:
            assert_same_outputs(infer(client, "ssd", feeds[index]), wanted[index])

    with serve(tmp_path / "ssd.conrod", "--replicas", 2, "--device", device) as server:
        from_every_client(server, send_three)
        assert server.metric('conrod_requests_total{model="ssd",status="200"}') == 3 * CLIENTS


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_replica_killed_under_load_comes_back(replicas, tmp_path):
    model = save(dense(), tmp_path / "dense.onnx")
    enough = threading.Event()

    def keep_asking(client, number):
        x = floats(1 + number % 3, 4, seed=number)
        while not enough.is_set():
            check_dense(infer(client, "dense", {"x": x})["y"], x)

    with serve(model, "--replicas", replicas) as server, ThreadPoolExecutor(1) as pool:
        model.unlink()  # a new replica must not need it

        def serves_more(count):
            name = 'conrod_requests_total{model="dense",status="200"}'
            goal = server.metric(name) + count
            wait_until(lambda: load.done() or server.metric(name) >= goal)

        def running():
            return set(replicas_among(server.processes()))

        load = pool.submit(from_every_client, server, keep_asking)
        try:
            serves_more(100)
            before = running()
            assert len(before) == replicas
            victim = next(iter(before))
            victim.kill()
            wait_until(lambda: not is_alive(victim) and running() - before)
            wait_until(lambda: server.metric('conrod_replicas{model="dense"}') == replicas)
            serves_more(100)
        finally:
            enough.set()
        load.result()  # no request failed, and none was wrong
        assert server.client().is_server_ready()


def test_several_models_each_keep_their_meaning_and_a_stop_drains(tmp_path):
    centre = parse("(float[n] x) => (float[n] y) { m = ReduceMean(x) y = Sub(x, m) }")
    shout = parse("(string[n] x) => (string[n] y) { y = StringConcat(x, x) }")
    snake = parse("(float[n] x) => (float[n] y) { y = com.acme.Snake(x) }")
    snake.opset_import.add(domain="com.acme", version=1)
    plugin = compile_plugin(EXAMPLES / "plugins" / "snake.c", tmp_path)
    models = {"centre": centre, "shout": shout, "snake": snake}

    def send(client, number):
        x = floats(3, seed=number)
        np.testing.assert_allclose(infer(client, "centre", {"x": x})["y"], x - x.mean(), atol=1e-6)
        np.testing.assert_allclose(infer(client, "snake", {"x": x})["y"], x + np.sin(x) ** 2, 1e-5)
        word = f"é{number}".encode()
        assert infer(client, "shout", {"x": np.array([word], object)})["y"].tolist() == [word * 2]

    files = [save(model, tmp_path / f"{name}.onnx") for name, model in models.items()]
    with serve(*files, "--device", "cpu", "--plugin", plugin, start_new_session=True) as server:
        from_every_client(server, send)

        path = "/v2/models/centre/infer"
        x = {"name": "x", "datatype": "FP32", "shape": [2], "data": [1, 3]}
        body = json.dumps({"inputs": [x]}).encode()
        # It stays pending for as long as the end of its body is held back.
        link = http.client.HTTPConnection(server.address, timeout=120)
        link.request("POST", path, body[:5], {"Content-Length": len(body)})
        wait_until(lambda: server.metric('conrod_pending_requests{model="centre"}'))
        family = server.processes()
        # As `timeout` does it: first the command, and then its whole group, Ray included.
        server.process.terminate()
        wait_until(lambda: server.request("/v2/health/ready")[0] == 503)
        os.killpg(server.process.pid, signal.SIGTERM)
        assert server.request(path, body) == (503, '{"error": "the server is stopping"}')
        link.send(body[5:])
        assert json.load(link.getresponse())["outputs"][0]["data"] == [-1, 1]
        wait_until(lambda: not any(map(is_alive, family)))


def test_an_endless_request_does_not_keep_its_replica(tmp_path):
    x = floats(2)
    with serve(save(endless(), tmp_path / "m.onnx"), "--device", "cpu", "--timeout", 1) as server:
        with pytest.raises(InferenceServerException, match="time limit of 1 s"):
            infer(server.client(), "m", {"trips": np.array(2**62), "x": x})
        y = infer(server.client(), "m", {"trips": np.array(1), "x": x})["y"]
        np.testing.assert_allclose(y, np.sin(x), rtol=1e-5)


def test_the_command_fails_when_its_ray_dies(tmp_path):
    with serve(save(dense(), tmp_path / "dense.onnx"), code=1) as server:
        family = server.processes()
        (raylet,) = (each for each in family if each.name() == "raylet")
        raylet.kill()
        wait_until(lambda: not any(map(is_alive, family)))
