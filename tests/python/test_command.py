"""The conrod command: build, run, bench and inspect."""

import json
import os
import pty
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import conrod
import small_models as models
from command import CONROD, call, refusal
from small_models import check_dense, floats

DEMO = Path(__file__).resolve().parents[2] / "examples" / "digits"
QUICK = ("--seconds", 0.02)


@pytest.fixture(autouse=True)
def _model(scratch):
    models.save(models.dense(), "m.onnx")


def files():
    return sorted(os.listdir())


def as_json(*arguments):
    return json.loads(call(*arguments, "--json").stdout)


def test_the_main_job(device):
    built = call("build", "m.onnx", "--device", device, "--shape", "x=2x4", "-o", "e.conrod")
    assert built.stdout.startswith("e.conrod: built in")
    np.save("x.npy", x := floats(5, 4))
    ran = call("run", "e.conrod", "--device", device, "--input", "x=x.npy", "-o", "out.npz")
    assert ran.stdout.split()[:2] == ["y", "float32[5,300]"]
    assert list(np.load("out.npz")) == ["y"]
    check_dense(np.load("out.npz")["y"], x)
    check_dense(conrod.load("e.conrod", device).run({"x": x})["y"], x)


def test_the_demo_reads_its_digits(device):
    ran = call("run", DEMO / "digits.onnx", "--device", device, "--input", DEMO / "digits.npy")
    assert ran.stdout.splitlines()[0].split() == ["digit", "int64[10]", *"0123456789"]


@pytest.mark.parametrize(
    ("model", "engine"),
    [("m.onnx", "m.conrod"), ("v1.0/net", "v1.0/net.conrod"), ("a.b.onnx", "a.b.conrod")],
)
def test_an_engine_goes_beside_its_model(model, engine):
    os.renames("m.onnx", model)
    call("build", model)
    assert conrod.load(engine)


def test_a_model_may_come_through_a_pipe():
    with subprocess.Popen(["cat", "m.onnx"], stdout=subprocess.PIPE) as source:
        assert "float32[1,300]" in call("run", "/dev/stdin", stdin=source.stdout).stdout


def test_a_second_shape_for_an_input_is_a_second_plan():
    models.save(models.pair(), "pair.onnx")
    shapes = ["--shape", "a=1x3", "--shape", "a=8,3", "--shape", "b=1x3"]
    call("build", *shapes, "pair.onnx")
    assert as_json("inspect", "pair.conrod")["shapes"] == [
        {"a": [1, 3], "b": [1, 3]},
        {"a": [8, 3]},
    ]


def test_run_without_inputs_makes_them_up_and_says_so():
    first, second = call("run", "m.onnx"), call("run", "m.onnx")
    assert "made up: 'x' float32[1,4]" in first.stderr
    assert first.stdout == second.stdout


def test_made_up_inputs_fill_every_open_axis():
    model = models.parse("""(uint8[n,h,w,3] picture, int64[n,length] ids, bool flag)
        => (uint8[n,h,w,3] a, int64[n,length] b, bool c) {
        a = Identity(picture) b = Identity(ids) c = Identity(flag) }""")
    call("run", models.save(model, "many.onnx"), "--shape", "ids=2x5", "-o", "out.npz")
    outputs = np.load("out.npz")
    assert outputs["a"].shape == (2, 224, 224, 3)
    assert len(np.unique(outputs["a"])) == 256
    assert (outputs["b"].tolist(), outputs["c"]) == ([[1] * 5] * 2, True)


def test_bench_gives_latency_throughput_and_memory(device):
    call("build", "m.onnx", "--device", device, "--shape", "x=6x4")
    result = as_json("bench", "m.conrod", "--device", device, *QUICK)
    latency = result["latency_ms"]
    ordered = [latency[key] for key in ("min", "p50", "p90", "p99", "max")]
    assert 0 < ordered[0] <= latency["mean"] <= ordered[-1]
    assert ordered == sorted(ordered)
    assert result["inputs"] == [{"name": "x", "type": "float32[6,4]"}]
    assert result["runs"] >= 3
    assert result["runs_per_second"] == pytest.approx(1000 / latency["mean"])
    assert result["samples_per_second"] == pytest.approx(6 * result["runs_per_second"])
    assert result["peak_host_bytes"] > 1e6
    assert ("peak_device_bytes" in result) == (device == "cuda")
    assert "profile" not in result


def test_bench_takes_another_shape_for_an_engine():
    call("build", "m.onnx", "--shape", "x=6x4")
    assert "'x' float32[9,4]" in call("bench", "m.conrod", "--shape", "x=9x4", *QUICK).stdout


def test_a_profile_speaks_in_the_names_of_the_onnx_nodes(device):
    arguments = ("bench", "m.onnx", "--device", device, "--profile", *QUICK)
    steps = as_json(*arguments)["profile"]
    names = {node["name"] for step in steps for node in step["nodes"]}
    assert names == {"/layer/MatMul", "/layer/Relu"}
    assert all(step["ms"] > 0 for step in steps)
    text = call(*arguments).stdout
    assert [word for word in ("p99", "samples/s", "peak memory", *names) if word not in text] == []


def test_inspect_describes_a_model():
    described = as_json("inspect", "m.onnx")
    assert [node["op_type"] for node in described.pop("graph")] == ["MatMul", "Relu"]
    assert described == {
        "inputs": [{"name": "x", "type": "float32[n,4]"}],
        "outputs": [{"name": "y", "type": "float32[n,300]"}],
        "preprocessing": {},
        "producer": "",
        "opsets": {"": 21},
        "nodes": 2,
        "operators": {"MatMul": 1, "Relu": 1},
        "weight_bytes": 4800,
    }
    assert "'y' float32[n,300]" in call("inspect", "m.onnx").stdout


def test_inspect_shows_the_plan_of_an_engine():
    assert "runs in fp32" in call("build", "m.onnx", "--device=cpu", "--precision=fp16").stderr
    result = as_json("inspect", "m.conrod", "--device=cpu")
    assert (result["precision"], result["requested_precision"]) == ("fp32", "fp16")
    assert all(step["tactic"] for step in result["steps"])
    assert "/layer/MatMul" in call("inspect", "m.conrod").stdout


def test_a_model_that_does_not_import_is_described_and_refused():
    model = models.dense()
    model.opset_import.add(domain="com.acme", version=1)
    for node in model.graph.node:
        node.domain = "com.acme"
    models.save(model, "m.onnx")
    error = refusal("build", "m.onnx")
    assert "'/layer/MatMul' (com.acme::MatMul, node 1 of 2)" in error
    assert "'/layer/Relu' (com.acme::Relu, node 2 of 2)" in error
    assert files() == ["m.onnx"]
    described = call("inspect", "m.onnx", code=1)
    assert "1 com.acme::Relu" in described.stdout
    assert error in described.stderr


def test_names_cannot_drive_the_terminal():
    onnx.save(models.identity("f4", ["\x1b[1m"], names=("\x1b[2J", "\x1b[3J")), "m.onnx")
    for arguments in (["inspect"], ["run"], ["bench", "--profile", *QUICK]):
        result = call(*arguments, "m.onnx")
        assert "\x1b" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("frobnicate", "frobnicate"),
        ("build", "MODEL is required"),
        ("build m.onnx --fast", "--fast"),
        ("build m.onnx other.onnx", "other.onnx"),
        ("build m.onnx --precision half", "choose fp32"),
        ("build m.onnx --device gpu", "choose auto"),
        ("build m.onnx --threads 0", "0 threads"),
        ("build m.onnx --threads many", "many"),
        ("bench m.onnx --seconds 0", "--seconds"),
        *[
            (f"build m.onnx --shape {shape}", f"'{shape}' is not a shape")
            for shape in ("1x4", "=1x4", "x=1x", "x=Nx4", "x=-1x4", "x=1.5x4", f"x={2**64}x4")
        ],
    ],
)
def test_wrong_usage_exits_with_2(arguments, words):
    assert words in refusal(*arguments.split(), code=2)


def test_help_and_version():
    assert "inspect" in call("--help").stdout
    assert "--profile" in call("bench", "--help").stdout
    assert call("--version").stdout == f"conrod {conrod.__version__}\n"
    assert "inspect" in call(code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("build absent.onnx", "cannot read 'absent.onnx': No such file"),
        ("build m.conrod", "is a Conrod engine"),
        ("build m.onnx --shape input1=1x4", "its inputs: 'x' float32[n,4]"),
        ("bench m.conrod --shape x=1x5", "the model fixes axis 1 at 4"),
        ("build m.onnx --precision int8", "int8 needs"),
        ("run m.conrod --precision fp16", "was built in fp32"),
        ("build m.onnx -o ./m.onnx", "would overwrite 'm.onnx'"),
        ("run m.conrod -o m.conrod", "would overwrite 'm.conrod'"),
        ("build m.onnx -o .", "it is a folder"),
    ],
)
def test_a_refusal_exits_with_1_and_changes_nothing(arguments, words):
    conrod.build("m.onnx", "cpu").save("m.conrod")
    before = {name: Path(name).read_bytes() for name in files()}
    assert words in refusal(*arguments.split())
    assert {name: Path(name).read_bytes() for name in files()} == before


def test_cuda_without_a_gpu_is_refused(no_gpu):
    refusal("build", "m.onnx", "--device", "cuda")
    assert files() == ["m.onnx"]


@pytest.mark.parametrize("command", ["build", "run"])
def test_an_unwritable_output_is_reported_before_tuning(command):
    # int8 is refused as tuning starts.
    error = refusal(command, "m.onnx", "--precision", "int8", "-o", "no/such/file")
    assert error.startswith("error: cannot write 'no/such/file'")


def test_a_write_that_fails_leaves_the_old_engine():
    Path("m.conrod").write_text("old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "cannot write" in refusal("build", "m.onnx", "--device=cpu", preexec_fn=limit_file_size)
    assert (files(), Path("m.conrod").read_text()) == (["m.conrod", "m.onnx"], "old")


def test_an_engine_may_go_into_a_pipe():
    os.mkfifo("pipe")
    with open("copy", "wb") as copy, subprocess.Popen(["cat", "pipe"], stdout=copy):
        call("build", "m.onnx", "-o", "pipe")
    assert Path("pipe").is_fifo()
    assert conrod.load("copy")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_long_build_shows_progress_and_stops_tidily(stop, device):
    models.save(models.slow_to_build(), "m.onnx")
    Path("m.conrod").write_text("old")
    shapes = [f"--shape=v0={batch}x8" for batch in range(1, 1000)]
    arguments = [CONROD, "build", "m.onnx", "--device", device, *shapes]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        first_line = process.stderr.readline()
        process.send_signal(stop)
        assert process.stderr.read().endswith("interrupted\n")
    assert first_line.startswith("[")
    assert process.returncode == 128 + stop
    assert (files(), Path("m.conrod").read_text()) == (["m.conrod", "m.onnx"], "old")


def test_a_terminal_gets_one_line_of_progress_that_is_erased():
    ours, theirs = pty.openpty()
    subprocess.run([CONROD, "build", "m.onnx"], stderr=theirs, check=True)
    os.write(theirs, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"reading the model" in shown
    assert b"\n" not in shown
    assert shown.endswith(b"\r\x1b[K$")
