"""One real server, and the ways in which the command refuses to start one."""

import gzip
import http.client
import json
import socket
import sys
import venv
from pathlib import Path
from shutil import copy

import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

import conrod
from command import CONROD, call, refusal
from server import (
    arrays,
    infer,
    listeners,
    replicas_among,
    serve,
    suspended,
    triton_inputs,
    wait_until,
)
from small_models import check_dense, dense, floats, parse, save

NAME = "a dense.v2"
INFER = "/v2/models/a%20dense.v2/infer"
MOST_PENDING = 24


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    engine = tmp_path_factory.mktemp("served") / f"{NAME}.conrod"
    conrod.build(dense(), device="cpu").save(engine)
    with serve(engine, "--max-request-mb", 0.1, "--max-pending", MOST_PENDING) as running:
        yield running


def test_tritonclient_sees_a_ready_model(server):
    client = server.client()
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready(NAME, "1")
    assert not client.is_model_ready("other")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata(NAME)["inputs"] == [
        {"name": "x", "datatype": "FP32", "shape": [-1, 4]}
    ]
    assert client.get_model_config(NAME)["output"][0]["dims"] == [300]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_tritonclient_gets_right_results(server, binary, compression):
    x = floats(3, 4)
    result = server.client().infer(
        NAME,
        triton_inputs({"x": x}, binary),
        outputs=[triton.InferRequestedOutput("y", binary)],
        request_id="first",
        request_compression_algorithm=compression,
        response_compression_algorithm=compression,
    )
    check_dense(result.as_numpy("y"), x)
    assert result.get_response()["id"] == "first"


def test_requests_share_runs_and_keep_their_own_results(server):
    client = server.client(concurrency=16)
    samples = [floats(1 + seed % 3, 4, seed=seed) for seed in range(16)]
    (replica,) = replicas_among(server.processes())

    def shared_a_run():
        # The client pauses after each request, and a quick machine would answer meanwhile.
        with suspended(replica):
            calls = [client.async_infer(NAME, triton_inputs({"x": x})) for x in samples]
        for x, pending in zip(samples, calls):
            check_dense(arrays(pending.get_result())["y"], x)
        label = f'{{model="{NAME}"}}'
        company = server.metric(f"conrod_batch_requests_sum{label}")
        return company > server.metric(f"conrod_batch_requests_count{label}")

    wait_until(shared_a_run)


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        (INFER, b"{", {}, 400, "not JSON"),
        (INFER, {"inputs": []}, {}, 400, "input 'x' is missing"),
        (INFER, b" " * 3_000_000, {}, 413, "larger than 100000 bytes"),
        (INFER, [b" " * 60_000] * 2, {}, 413, "larger than 100000 bytes"),
        (INFER, gzip.compress(bytes(10**6)), {"Content-Encoding": "gzip"}, 413, "larger than"),
        (INFER, gzip.compress(b"{}")[:-3], {"Content-Encoding": "gzip"}, 400, "cut short"),
        (INFER, b"{}", {"Content-Encoding": "br"}, 415, "gzip"),
        (INFER, None, {}, 405, "POST"),
        ("/v2/models/other/infer", b"{}", {}, 404, f"the models: '{NAME}'"),
        ("/v2/models/a%20dense.v2/versions/2", None, {}, 404, "only version 1"),
        ("/v1", None, {}, 404, "no route"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(server, path, body, headers, status, cause):
    got, text = server.request(path, body, headers)
    assert got == status
    assert cause in json.loads(text)["error"]


def test_tritonclient_shows_the_engines_refusal(server):
    with pytest.raises(InferenceServerException, match=r"(?s)\[400\].*fixes axis 1 at 4"):
        infer(server.client(), NAME, {"x": floats(1, 5)})
    assert server.metric(f'conrod_requests_total{{model="{NAME}",status="400"}}') >= 1


def test_overload_gets_503_and_passes(server):
    body = json.dumps(
        {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 4], "data": [1] * 4}]}
    )
    # These stay pending for as long as the ends of their bodies are held back.
    links = [http.client.HTTPConnection(server.address, timeout=120) for _ in range(MOST_PENDING)]
    for link in links:
        link.request("POST", INFER, body[:5], {"Content-Length": len(body)})
    wait_until(lambda: server.metric(f'conrod_pending_requests{{model="{NAME}"}}') == MOST_PENDING)
    status, text = server.request(INFER, body)
    assert (status, "overloaded" in text) == (503, True)
    assert server.request("/v2/health/ready")[0] == 200
    for link in links:
        link.send(body[5:].encode())
        assert link.getresponse().status == 200
        link.close()
    assert server.request(INFER, body)[0] == 200


def test_a_client_that_leaves_is_no_fault_of_the_server(server):
    pending = f'conrod_pending_requests{{model="{NAME}"}}'
    links = [http.client.HTTPConnection(server.address) for _ in range(MOST_PENDING)]
    for link in links:
        link.request("POST", INFER, b"{", {"Content-Length": 100})
    wait_until(lambda: server.metric(pending) == len(links))
    for link in links:
        link.close()
    wait_until(lambda: server.metric(pending) == 0)
    assert server.metric(f'conrod_requests_total{{model="{NAME}",status="500"}}') == 0


def test_everything_listens_on_loopback(server):
    found = listeners(server.processes())
    assert "127.0.0.1" in found
    assert found <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_wrong_usage():
    assert "--replicas" in call("serve", "--help").stdout
    assert "from 0 to 65535" in refusal("serve", "a.conrod", "--port", "70000", code=2)
    assert "both be the model 'a'" in refusal("serve", "a.conrod", "b/a.onnx", code=2)


def test_it_refuses_before_it_starts_ray(scratch):
    assert "missing.conrod" in refusal("serve", "missing.conrod")
    save(parse("(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x) }"), "list.onnx")
    assert "no type for 'y'" in refusal("serve", "list.onnx")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "already in use" in refusal("serve", save(dense(), "a.onnx"), "--port", port)


def test_an_installed_command_finds_its_interpreter_and_misses_ray(scratch, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create("env", symlinks=True)
    command = copy(CONROD, "env/bin/conrod")
    monkeypatch.setattr("command.CONROD", command)
    assert "env/bin/python3 cannot import the conrod package" in refusal("serve", "a.conrod")

    packages = Path("env/lib/python{}.{}/site-packages".format(*sys.version_info))
    for name in ("conrod", "numpy", "ml_dtypes"):
        (packages / name).symlink_to(Path(sys.modules[name].__file__).parent)
    Path("ray.py").write_text("raise SystemExit('a file in the working folder was imported')")
    assert "Ray is not installed\n  pip install 'conrod[ray]'" in refusal("serve", "a.conrod")

    monkeypatch.setenv("CONROD_PYTHON", "no-such-python")
    assert "CONROD_PYTHON is 'no-such-python'" in refusal("serve", "a.conrod")
