"""Two steps that a GPU runs as one kernel."""

import json
import os

import numpy as np
import onnxruntime
import pytest

import conrod
from command import call
from joint_models import JOINTS, Case, joint_case
from layer_models import noise
from small_models import parse, save
from test_layers import TOLERANCES
from toolchain import built

ONE_OF_EACH = ["expansion_1", "excitation_1", "adapter_0"]


def check(engine, case, precision):
    oracle = onnxruntime.InferenceSession(case.model.SerializeToString())
    for shape in case.shapes:
        inputs = {"x": noise(*shape)}
        (want,) = oracle.run(["y"], inputs)
        for _ in ("issued", "recorded"):
            got = engine.run(inputs)["y"]
            assert got.shape == want.shape
            assert np.linalg.norm(got - want) <= TOLERANCES[precision] * np.linalg.norm(want), shape


def joined_kernels(case, *options, **environment):
    """The first word of each tactic that runs two steps, in a plan that is made without timing."""
    save(case.model, "m.onnx")
    shape = "x=" + "x".join(map(str, case.shapes[0]))
    build = ["--precision", "fp16", "--effort", "low", "--shape", shape, *options]
    env = os.environ | environment
    call("build", "m.onnx", "--device", "cuda", *build, "-o", "m.conrod", env=env)
    plan = json.loads(call("inspect", "m.conrod", "--device", "cuda", "--json", env=env).stdout)
    tactics = [step["tactic"] for step in plan["steps"]]
    return {tactics[i + 1].split()[0] for i, name in enumerate(tactics) if "next kernel" in name}


@pytest.mark.parametrize("effort", ["low", "normal"])
@pytest.mark.parametrize("name", JOINTS)
def test_joints_agree_with_onnx_runtime(name, effort, gpu, caplog):
    case = joint_case(name)
    engine = conrod.build(case.model, gpu, "fp16", {"x": case.shapes[0]}, effort=effort)
    assert "results are off" not in caplog.text, "a tactic is wrong"
    check(engine, case, "fp16")


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_joints_in_bf16_are_saved_and_verified(name, gpu, scratch):
    case = joint_case(name)
    conrod.build(case.model, gpu, "bf16", {"x": case.shapes[0]}).save("m.conrod")
    engine = conrod.load("m.conrod", gpu, retune=False)
    check(engine, case, "bf16")
    assert engine.verify({"x": noise(*case.shapes[0])}).ok


@pytest.fixture
def idle_gpu(no_gpu, nvrtc):
    return {"LD_LIBRARY_PATH": str(built("tests/idle_gpu/libcuda.so.1").parent)}


@pytest.mark.parametrize(
    ("name", "architecture"),
    [(name, "90") for name in JOINTS] + [(name, "75") for name in ONE_OF_EACH],
)
def test_the_plan_joins_the_steps(name, architecture, idle_gpu, scratch):
    case = joint_case(name)
    assert joined_kernels(case, IDLE_GPU_ARCH=architecture, **idle_gpu) == case.kernels


def test_a_pinned_layer_stays_apart(idle_gpu, scratch):
    case = joint_case("expansion_1")
    case.model.graph.node[0].name = "widening"
    assert joined_kernels(case, "--pin", "widening", **idle_gpu) == set()


def gated_product(depth, columns):
    text = f"(float[n,{depth}] x) => (float[n,{columns}] y) {{ g = Tanh(x) y = MatMul(g, w) }}"
    return Case(parse(text, w=noise(depth, columns)), {"prologue"}, [(1, depth)])


def test_large_weights_are_not_held_twice(idle_gpu, scratch):
    assert joined_kernels(gated_product(512, 2048), **idle_gpu) == set()


def test_a_profile_names_the_joint_only_if_it_ran(idle_gpu, scratch):
    assert joined_kernels(gated_product(512, 1024), **idle_gpu) == {"prologue"}

    def first_tactic(rows):
        timing = ["--seconds", "0.01", "--profile", "--json", "--shape", f"x={rows}x512"]
        result = call("bench", "m.conrod", "--device", "cuda", *timing, env=os.environ | idle_gpu)
        return json.loads(result.stdout)["profile"][0]["tactic"]

    assert (first_tactic(2), first_tactic(20000)) == ("in the next kernel", "elementwise")
