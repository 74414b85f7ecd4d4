import json
import re
import zipfile
from fnmatch import fnmatchcase

import numpy as np
import pytest

import conrod
import conrod.tensorrt as trt
from command import call
from oracle import onnxruntime_for
from small_models import floats, pair, parse, save
from tensorrt_support import Log, assert_near, classifier, lookup, reshaper
from toolchain import compile_plugin

pytestmark = pytest.mark.usefixtures("scratch")
QUICK = "--duration=0 --warmUp=0 --iterations=3"


@pytest.fixture(autouse=True)
def _on_the_cpu_unless_asked(request, monkeypatch):
    asked = request.getfixturevalue("device") if "device" in request.fixturenames else "cpu"
    monkeypatch.setenv("CONROD_TENSORRT_DEVICE", asked)


def trtexec(flags, *words, code=0):
    """Both streams, after a check of the first and last lines."""
    arguments = [*QUICK.split(), *flags.split(), *words]
    result = call("trtexec", *arguments, code=code)
    lines = result.stdout.splitlines()
    tail = f" Conrod.trtexec [Conrod v{conrod.__version__}] # conrod trtexec {' '.join(arguments)}"
    assert (lines[0], lines[-1]) == (
        "&&&& RUNNING" + tail,
        f"&&&& {'FAILED' if code else 'PASSED'}" + tail,
    )
    return re.sub(r"(?m)^\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] ", "", result.stdout + result.stderr)


def read_json(path):
    with open(path) as file:
        return json.load(file)


def manifest_of(path):
    return json.loads(zipfile.ZipFile(path).read("conrod.json"))


def exported(path="out.json"):
    return {
        entry["name"]: np.reshape(entry["values"], [*map(int, entry["dimensions"].split("x"))])
        for entry in read_json(path)
    }


def check_against_onnx_runtime(model, folder, tolerance):
    """The inputs and outputs that --dumpRawBindingsToFile left."""
    found = {"input": {}, "output": {}}
    for path in folder.glob("*.raw"):
        name, role, *sizes, dtype, _ = path.name.split(".")
        array = np.fromfile(path, dtype.replace("fp", "float"))
        found[role][name] = array.reshape([*map(int, sizes)])
        path.unlink()
    for output, want in zip(
        model.graph.output, onnxruntime_for(model)(found["input"]), strict=True
    ):
        assert_near(found["output"][output.name], want, tolerance)
    return {name: array.shape for name, array in found["input"].items()}


def clip_network(*names):
    """As a video network is exported: with a branch where it squeezes an axis of unknown size."""
    inputs = ", ".join(f"float[n,3,{n}_t,h,w] {n}" for n in names)
    stems = "".join(
        f"{n}_c = Conv<strides=[2,8,8]>({n}, w1) {n}_r = Relu({n}_c) "
        f"{n}_p = GlobalAveragePool({n}_r)\n"
        for n in names
    )
    return parse(
        f"""({inputs}) => (float[n,8] output) {{ {stems}
            pooled = Sum({", ".join(f"{n}_p" for n in names)})
            sizes = Shape(pooled)
            last = Gather(sizes, four)
            is_one = Equal(last, one)
            thin = If(is_one) <
                then_branch = a () => (float[n,8,1,1] t) {{ t = Squeeze(pooled, four) }},
                else_branch = b () => (float[n,8,1,1,1] e) {{ e = Identity(pooled) }}>
            output = Flatten(thin) }}""",
        w1=floats(8, 3, 3, 3, 3),
        four=np.array([4]),
        one=np.array([1]),
    )


def test_a_video_network_is_built_saved_and_profiled(device, scratch):
    model = clip_network("input_rgb")
    save(model, "i3d.onnx")
    clip = "3x128x224x224" if device == "cuda" else "3x8x32x32"
    log = trtexec(
        f"--onnx=i3d.onnx --minShapes=input_rgb:1x{clip} --optShapes=input_rgb:4x{clip} "
        f"--maxShapes=input_rgb:16x{clip} --best --saveEngine=i3d.engine --verbose"
    )
    assert f"Input binding for input_rgb with dimensions 4x{clip}" in log
    assert "[V] Name: " in log
    log = trtexec(
        f"--loadEngine=i3d.engine --shapes=input_rgb:2x{clip} --dumpProfile --dumpRawBindingsToFile"
    )
    assert re.search(r"=== Profile \(\d+ iterations \) ===", log)
    assert re.search(r" 100\.0 +Total", log)
    assert check_against_onnx_runtime(model, scratch, 3e-3)["input_rgb"][0] == 2

    engine = trt.Runtime(Log()).deserialize_cuda_engine((scratch / "i3d.engine").read_bytes())
    assert [end[0] for end in engine.get_tensor_profile_shape("input_rgb", 0)] == [1, 4, 16]
    assert engine.get_tensor_shape("output") == (-1, 8)


def test_two_pathways_in_fp16(device, scratch):
    model = clip_network("slow", "fast")
    save(model, "slowfast.onnx")
    side = "256x455" if device == "cuda" else "32x57"
    log = trtexec(
        f"--onnx=slowfast.onnx --explicitBatch --shapes=slow:1x3x8x{side},fast:1x3x32x{side} "
        "--fp16 --dumpRawBindingsToFile"
    )
    assert "[W] --explicitBatch has no effect: " in log
    assert check_against_onnx_runtime(model, scratch, 3e-3)["fast"][2] == 32


def test_a_detector_with_open_sides(device, scratch):
    model = parse(
        """(uint8[1,h,w,3] input_tensor) => (float[1,5] scores, int64[1,5] places) {
            wide = Cast<to=1>(input_tensor)
            planes = Transpose<perm=[0,3,1,2]>(wide)
            heat = Conv<strides=[4,4]>(planes, w1)
            flat = Flatten(heat)
            scores, places = TopK(flat, five) }""",
        w1=np.round(floats(2, 3, 7, 7) * 4),
        five=np.array([5]),
    )
    save(model, "efficientdet.onnx")
    log = trtexec("--onnx=efficientdet.onnx --batch=1 --explicitBatch --saveEngine=d0.trt")
    assert "input 'input_tensor', so it gets 1x224x224x3" in log
    trtexec("--loadEngine=d0.trt --shapes=input_tensor:1x48x64x3 --dumpRawBindingsToFile")
    check_against_onnx_runtime(model, scratch, 1e-5)


@pytest.mark.parametrize(
    ("text", "weights", "flags", "size"),
    [
        (
            "(float[n,k] x) => (float[n,2] y) { y = MatMul(x, w) }",
            {"w": floats(777, 2)},
            "--batch=6",
            "6x777",
        ),
        (
            "(float[n,c,h,v] x) => (float[n,2] y) { p = Conv<strides=[2,2]>(x, k) "
            "f = Flatten(p) y = MatMul(f, w) }",
            {"k": floats(4, 5, 2, 2), "w": floats(4 * 7 * 7, 2)},
            "",
            "1x5x14x14",
        ),
        (
            "(float[n,t] x) => (float[?,35] y) { y = Reshape(x, s) }",
            {"s": np.array([-1, 35])},
            "",
            "1x35",
        ),
    ],
)
def test_an_open_size_is_one_at_which_the_model_works(text, weights, flags, size):
    save(parse(text, **weights), "m.onnx")
    assert f"so it gets {size};" in trtexec(f"--onnx=m.onnx {flags}")


def test_a_wrong_name_lists_the_real_ones():
    save(pair(), "m.onnx")
    log = trtexec("--onnx=m.onnx --shapes=input1:1x3", code=1)
    assert "no input 'input1'\n[E]   its inputs: 'a' float32[n,3], 'b' float32[n,3]" in log


@pytest.mark.parametrize("shapes", ["in:0:2x3,s:scalar", "'in:0':2x3, s:", "in*:2x3", "'in:0:2x3'"])
def test_the_syntax_of_shapes(shapes):
    model = parse("(float[n,3] x, float s) => (float[n,3] y) { y = Mul(x, s) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "in:0"
    save(model, "m.onnx")
    assert "for in:0 with dimensions 2x3" in trtexec("--onnx=m.onnx", f"--shapes={shapes}")


def test_profiles_are_filled_in_and_chosen():
    save(pair(), "m.onnx")
    log = trtexec(
        "--onnx=m.onnx --profile=0 --minShapes=a:1x3 --maxShapes=a:8x3 "
        "--profile=1 --optShapes=*:20x3 --useProfile=1 --dumpOptimizationProfile --saveEngine=e"
    )
    assert "Model input b (profile 0): min=1x3, opt=8x3, max=8x3" in log
    assert "for b with dimensions 20x3" in log
    assert "for b with dimensions 99x3" in trtexec("--loadEngine=e --shapes=a:99x3")


def test_a_loaded_engine_takes_the_batch():
    save(pair(), "m.onnx")
    trtexec("--onnx=m.onnx --maxBatch=8 --saveEngine=e --buildOnly=true --fp16=1")
    log = trtexec("--loadEngine=e --batch=5")
    assert "for b with dimensions 5x3" in log
    assert "--batch has no effect" not in log
    assert "--batch has no effect" in trtexec("--loadEngine=e --batch=5 --shapes=a:2x3")
    save(classifier(2), "fixed.onnx")
    assert "--batch has no effect" in trtexec("--onnx=fixed.onnx --batch=5 --saveEngine=e")
    assert "--batch has no effect" in trtexec("--loadEngine=e --batch=5")


def test_a_shape_tensor_takes_its_values(device):
    save(reshaper(), "m.onnx")
    trtexec("--onnx=m.onnx --shapes=size:6x2 --saveEngine=e --skipInference")
    trtexec("--loadEngine=e --exportOutput=out.json")
    assert exported()["y"].shape == (6, 2)


def test_the_summary_follows_from_the_exported_times(device):
    save(classifier(2), "m.onnx")
    log = trtexec(
        "--onnx=m.onnx --iterations=25 --warmUp=5 --percentile=50,90 "
        "--exportTimes=t.json --exportProfile=p.json --exportLayerInfo=l.json"
    )
    runs = read_json("t.json")
    assert len(runs) == 25
    for run in runs:
        assert run["latencyMs"] == pytest.approx(
            run["h2dMs"] + run["computeMs"] + run["d2hMs"], abs=1e-5
        )
        assert run["endComputeMs"] - run["startComputeMs"] == pytest.approx(
            run["computeMs"], abs=1e-5
        )
        assert run["startEnqMs"] <= run["endEnqMs"]
    summary = dict(
        re.findall(r"\[I\] ([\w ]+): (.*)", log.split("=== Performance summary ===")[1])[:8]
    )
    assert list(summary) == [
        "Throughput",
        "Latency",
        "Enqueue Time",
        "H2D Latency",
        "GPU Compute Time",
        "D2H Latency",
        "Total Host Walltime",
        "Total GPU Compute Time",
    ]
    times = sorted(run["computeMs"] for run in runs)
    figures = {
        name: float(x) for name, x in re.findall(r"(\S+) = (\S+) ms", summary["GPU Compute Time"])
    }
    want = {"min": times[0], "max": times[-1], "mean": np.mean(times), "median": times[12]}
    assert figures == pytest.approx(
        want | {"percentile(50%)": times[12], "percentile(90%)": times[22]}, 1e-3
    )
    seconds = (runs[-1]["endD2hMs"] - runs[0]["startH2dMs"]) / 1e3
    assert float(summary["Throughput"].removesuffix(" qps")) == pytest.approx(25 / seconds, 1e-3)

    count, *layers = read_json("p.json")
    assert layers[0]["timeMs"] == pytest.approx(count["count"] * layers[0]["averageMs"])
    assert sum(layer["percentage"] for layer in layers) == pytest.approx(100)
    assert read_json("l.json") == {
        "Layers": [layer["name"] for layer in layers],
        "Bindings": ["image", "scores"],
    }


def test_streams_without_copies(gpu):
    save(classifier(2), "m.onnx")
    trtexec(
        "--onnx=m.onnx --device=0 --streams=3 --noDataTransfers --useCudaGraph --exportTimes=t.json"
    )
    assert len(read_json("t.json")) == 9


def test_io_formats_set_the_types(device):
    save(pair(), "m.onnx")
    a, b = floats(2, 3).astype(np.float16), np.arange(6, dtype=np.uint8).reshape(2, 3)
    a.tofile("a:1.bin")
    b.tofile("b.bin")
    trtexec(
        "--onnx=m.onnx --shapes=*:2x3 --inputIOFormats=fp16:chw,uint8:chw+hwc "
        "--outputIOFormats=fp16:chw --saveEngine=e --loadInputs=a:'a:1.bin',b:b.bin "
        "--exportOutput=out.json"
    )
    want = (a.astype(np.float32) + b).astype(np.float16)
    np.testing.assert_array_equal(exported()["total"].astype(np.float32), want)
    assert conrod.load("e").run({"a": a, "b": b})["total"].dtype == np.float16
    assert "cannot change now" in trtexec("--loadEngine=e --outputIOFormats=fp32:chw", code=1)


def test_an_old_release_reads_int32_for_int64(monkeypatch):
    monkeypatch.setenv("CONROD_TENSORRT_VERSION", "8")
    save(lookup(), "m.onnx")
    np.array([3, 9], np.int32).tofile("ids.bin")
    log = trtexec(
        "--onnx=m.onnx --shapes=ids:2 --loadInputs=ids:ids.bin "
        "--dumpOutput --outputIOFormats=fp16:chw"
    )
    assert "[I] next: (2)\n[I] 4 10\n" in log


@pytest.mark.parametrize(
    ("algorithm", "loss"),
    [("l0", 1 / 6), ("l1", 0.5), ("l2", 1.5), ("lInf", 3), ("cos", 1 - 30 / (24 * 45) ** 0.5)],
)
def test_reference_outputs(algorithm, loss):
    save(pair(), "m.onnx")
    np.ones(6, np.float32).tofile("ones")
    np.full(6, 2, np.float32).tofile("right")
    np.array([2, 2, 2, 2, 2, 5], np.float32).tofile("wrong")
    flags = (
        f"--onnx=m.onnx --shapes=a:2x3 --accuracyAlgorithm={algorithm} "
        "--refPair=0 --loadInputs=*:ones --loadRefOutputs=total:right "
        "--refPair=1 --loadInputs=*:ones --loadRefOutputs=total:wrong"
    )
    trtexec(f"{flags} --accuracyThreshold={loss * 1.01}")
    assert "differ from 'wrong' by" in trtexec(f"{flags} --accuracyThreshold={loss * 0.99}", code=1)


def test_precision_flags(scratch):
    save(classifier(2), "m.onnx")
    (scratch / "c").write_text(
        "TRT-8601-EntropyCalibration2\r\nimage: 3d010a14\r\n"
        "(Unnamed Layer* 9) [Shuffle]_output: 3c010a14\r\n"
    )
    for flags, precision in {
        "--fp16 --int8": "fp16",
        "--fp16 --stronglyTyped": "fp32",
        "--best": "best",
        "--int8 --calib=c": "int8",
    }.items():
        trtexec(f"--onnx=m.onnx --buildOnly --saveEngine=e {flags}")
        assert manifest_of("e")["precision"] == precision
    assert manifest_of("e")["ranges"]["image"] == pytest.approx([-4, 4], 1e-3)


@pytest.mark.parametrize(
    ("flags", "wide"),
    [
        ("--layerPrecisions=head:fp32,*:fp16", ["head"]),
        ("--layerPrecisions=conv*:fp32,*:fp16", ["conv1", "conv2"]),
        ("--layerPrecisions=conv2:fp16,conv*:fp32", ["conv1"]),
        ("--layerPrecisions=head:fp32 --layerOutputTypes=head:fp16", ["head"]),
        ("--layerOutputTypes=conv1:fp32+fp16", ["conv1"]),
    ],
)
def test_the_narrowest_name_and_the_widest_type_hold(flags, wide):
    save(classifier(2), "m.onnx")
    trtexec(f"--onnx=m.onnx --buildOnly --saveEngine=e --fp16 {flags}")
    pins = manifest_of("e")["pins"]
    last = {
        node: pin["precision"]
        for node in ("conv1", "conv2", "head")
        for pin in pins
        if fnmatchcase(node, pin["pattern"])
    }
    assert [node for node in last if last[node] == "fp32"] == wide


def test_every_flag_without_meaning_gets_one_line():
    save(pair(), "m.onnx")
    listed = trtexec("--help").split("Accepted, with no effect:")[1].split("Refused:")[0]
    flags = re.findall(r"(?m)(?:^  |, )(--\w+)", listed)
    assert {"--workspace", "--maxBatch", "--useCudaGraph", "--minTiming", "--useDLACore"} < set(
        flags
    )
    log = trtexec("--onnx=m.onnx --shapes=*:1x3", *(f"{flag}=1" for flag in flags))
    assert re.findall(r"\[W\] (\S+)", log) == flags


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fp17", "Unknown option: --fp17"),
        ("--shapes a:1x3", "Unknown option: a:1x3"),
        ("--shapes=a:1*3", "'1*3' is not a shape"),
        ("--shapes=a:-1x3", "axis 0 must be from 0"),
        ("--shapes=a:1x3,b:2x3", "make them equal"),
        ("--minShapes=a:4x3 --optShapes=a:2x3", "out of order"),
        ("--iterations=many", "--iterations: 'many' is not a whole number"),
        ("--fp16=0", "--fp16 takes no value"),
        ("--useProfile=1", "the profiles are 0 to 0"),
        ("--inputIOFormats=fp16:hwc8", "layout 'hwc8' is not available"),
        ("--inputIOFormats=int8:chw", "stands for quantised values"),
        ("--outputIOFormats=fp16:chw,fp16:chw,fp16:chw", "the model has 2 outputs"),
        ("--loadInputs=a:kept", "holds 4 bytes, but 'a' is float32[1,3], which takes 12"),
        ("--loadRefOutputs=total:kept", "need each other"),
        ("--uff=m.uff", "convert the model to ONNX"),
        ("--int8 --calib=missing", "'missing'"),
        ("--exportTimes=m.onnx", "would overwrite"),
        ("--device=63", "GPU|driver"),
    ],
)
def test_refusals_leave_files_alone(flags, message, scratch):
    model = save(pair(), scratch / "m.onnx").read_bytes()
    (scratch / "kept").write_text("kept")
    log = trtexec(f"--onnx=m.onnx --exportOutput=out.json {flags}", code=1)
    assert any(each in log for each in message.split("|"))
    assert sorted(path.name for path in scratch.iterdir()) == ["kept", "m.onnx"]
    assert (scratch / "m.onnx").read_bytes() == model


@pytest.mark.parametrize(("level", "effort"), [(0, "low"), (3, None), (5, "high")])
def test_the_optimization_level_is_the_effort(level, effort, scratch):
    save(classifier(2), "m.onnx")
    trtexec(f"--onnx=m.onnx --builderOptimizationLevel={level} --saveEngine=e --skipInference")
    assert json.loads(zipfile.ZipFile("e").read("conrod.json")).get("effort") == effort


def test_timing_cache_files(scratch):
    save(classifier(2), "m.onnx")
    trtexec("--onnx=m.onnx --timingCacheFile=ours")
    assert "[W]" not in trtexec("--onnx=m.onnx --timingCacheFile=ours")
    (scratch / "ours").write_bytes((scratch / "ours").read_bytes() + b"x")
    assert "damaged" in trtexec("--onnx=m.onnx --timingCacheFile=ours")
    (scratch / "theirs").write_text("from TensorRT")
    assert "neither read nor replaced" in trtexec("--onnx=m.onnx --timingCacheFile=theirs")
    assert (scratch / "theirs").read_text() == "from TensorRT"


def test_a_tensorrt_plugin_library_gets_the_way_to_port_it(scratch):
    save(pair(), "m.onnx")
    (scratch / "theirs.c").write_text("void _ZN8nvinfer19IPluginV2D0Ev(void) {}\n")
    log = trtexec(
        f"--onnx=m.onnx --plugins={compile_plugin(scratch / 'theirs.c', scratch)}", code=1
    )
    assert "it is written for TensorRT" in log
    assert "plugins.md" in log


@pytest.mark.parametrize("path", ["libnvinfer_plugin.so", "/usr/lib/libnvinfer_plugin.so.8"])
def test_tensorrts_own_plugin_library_is_not_needed(path):
    save(pair(), "m.onnx")
    assert re.search(
        r"\[W\] .* is left out: .*plugins.md", trtexec(f"--onnx=m.onnx --plugins={path}")
    )
