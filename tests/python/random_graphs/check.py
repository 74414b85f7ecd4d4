"""Makes the graph of a seed, and compares what Conrod and ONNX Runtime give for it."""

import numpy as np
import onnx
import onnxruntime

import conrod

from . import arithmetic, control, layers, movement  # noqa: F401 (they register their steps)
from .graph import RUNS, Graph, Size, product

# The largest error, as a share of the largest number in the tensor or of 1.
TOLERANCES = {"fp32": 2e-4, "tf32": 3e-2, "fp16": 5e-2, "bf16": 3e-1}


class NoJudgeError(Exception):
    """ONNX Runtime cannot run the graph."""


def random_shape(g):
    def size(low, high, varies):
        high *= 4 if g.large and high > 3 else 1
        return g.varying(low, high) if g.chance(varies) else Size(g.randint(low, high))

    varies = g.choice([0, 0.3, 0.7])
    batch, channels = size(int(g.chance(0.9)), 3, 2 * varies), Size(g.channels())
    kind = g.choice(["picture", "picture", "sequence", "any"])
    if kind == "picture":
        rank = g.choice([1, 2, 2, 2, 3])
        return [batch, channels, *(size(2, (40, 18, 7)[rank - 1], varies) for _ in range(rank))]
    if kind == "sequence":
        return [batch, size(1, 40, varies), channels]
    return [size(1, 7, varies) for _ in range(g.randint(0, 5))]


def generate(seed):
    """A graph and its outputs."""
    g = Graph(seed)
    shape = random_shape(g)
    while max(product(shape)) > g.most_elements // 2:
        shape = random_shape(g)
    runs = [g.array([size.runs[run] for size in shape], "float32") for run in range(RUNS)]
    g.values.append(x := g.input(runs))
    outputs = []
    for _ in range(g.randint(2, g.choice([8, 14, 14, 40]))):
        if g.chance(0.2):
            outputs.append(x)
            x = g.choice(g.values)
        x = g.advance(x)
    outputs += [x, *g.choices(g.values, k=g.choice([0, 0, 1, 2]))]
    return g, list(dict.fromkeys(outputs))


def judge(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_mem_reuse = False  # It goes by the sizes of the first run.
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        return [session.run(None, feed) for feed in feeds]
    except Exception as error:  # Its errors have no common base.
        raise NoJudgeError(str(error)) from error


def difference(actual, expected, tolerance):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if expected.dtype.kind == "f":
        most = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        wrong = ~np.isclose(actual, expected, rtol=0, atol=tolerance * most, equal_nan=True)
    else:
        wrong = actual != expected
    if not wrong.any():
        return None
    at = tuple(np.argwhere(wrong)[0].tolist())
    return f"has {actual[at]} for {expected[at]} at {at}; {wrong.sum()} of {wrong.size} differ"


def converted(array, dtype):
    """A float32 array in another type, in which what was finite stays so."""
    if array.dtype != "float32":
        return array
    most = min(float(np.finfo(dtype).max), float(np.finfo("float32").max))
    return np.where(np.isinf(array), array, array.clip(-most, most)).astype(dtype)


def retype(model, dtype):
    """Puts `dtype` in the place of float32."""
    old, new = onnx.TensorProto.FLOAT, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graphs, tensors, scales = [model.graph], list(model.graph.initializer), set()
    for graph in graphs:
        for value in (*graph.input, *graph.output):
            if value.type.tensor_type.elem_type == old:
                value.type.tensor_type.elem_type = new
        scales.update(node.input[2] for node in graph.node if node.op_type == "Resize")
        for attribute in (attribute for node in graph.node for attribute in node.attribute):
            if attribute.name == "to" and attribute.i == old:
                attribute.i = new
            graphs += [attribute.g] * attribute.HasField("g")
            tensors.append(attribute.t)
    for tensor in tensors:
        if tensor.data_type == old and tensor.name not in scales:
            array = converted(onnx.numpy_helper.to_array(tensor), dtype)
            tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))


def compare(g, outputs, options, tuned, dtype):
    """What is wrong with Conrod's answers, or None. It tunes for the first `tuned` runs."""
    model = g.model(outputs)
    feeds = [{x.name: feed[x.name] for x in model.graph.input} for feed in g.feeds]
    expected = judge(model, feeds)
    retype(model, dtype)
    feeds = [{name: converted(array, dtype) for name, array in feed.items()} for feed in feeds]
    expected = [[converted(array, dtype) for array in run] for run in expected]
    tolerance = max(TOLERANCES[options["precision"]], TOLERANCES["fp16"] * (dtype == "float16"))
    shapes = [{name: array.shape for name, array in feed.items()} for feed in feeds[:tuned]]
    try:
        engine = conrod.build(model, shapes=shapes or None, **options)
        # All runs come before any comparison, since a run must leave earlier results alone.
        results = [engine.run(feed) for feed in feeds * 2]
    except conrod.Error as error:
        return str(error)
    for run, (actual, wanted) in enumerate(zip(results, expected * 2)):
        for x, array in zip(outputs, wanted):
            if fault := difference(actual[x.name], array, tolerance):
                return f"in run {run}, {x.name} {fault}"
    return None


def check(seed, device, precision="fp32"):
    """None if the graph runs right, and otherwise the smallest part found that does not."""
    g, outputs = generate(seed)
    options = {
        "device": device,
        "precision": precision,
        "threads": g.choice([1, 2, 3]) if g.large else 1,
    }
    tuned = (1, 0, 0, 2, 0)[seed % 5]
    # ONNX Runtime judges these in float32, for it lacks many of their kernels.
    dtype = {0: "float64", 1: "float16"}.get(seed % 19, "float32")
    if compare(g, outputs, options, tuned, dtype) is None:
        return None
    for part in [*([x] for x in g.values), outputs]:
        try:
            fault = compare(g, part, options, tuned, dtype)
        except NoJudgeError:
            continue
        if fault:
            model = g.model(part)
            return f"seed {seed}: {fault}\n{describe(model, g.feeds)}"
    return f"seed {seed}: it went wrong once, and then right"


def describe(model, feeds):
    lines = [f"{x.name}: {[feed[x.name].shape for feed in feeds]}" for x in model.graph.input]
    for tensor in model.graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        lines.append(f"{tensor.name} = {array.tolist() if array.size <= 12 else array.shape}")
    del model.graph.initializer[:]
    return "; ".join(lines) + "\n" + onnx.printer.to_text(model.graph)
