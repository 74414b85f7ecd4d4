"""Trained models from Hugging Face, through both of PyTorch's exporters."""

import warnings

import numpy as np
import onnxruntime
import pytest

import conrod

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

EXPORTERS = pytest.mark.parametrize("dynamo", [False, True], ids=["traced", "dynamo"])


class Flat(torch.nn.Module):
    """A network whose inputs and outputs are plain tensors."""

    def __init__(self, network, call):
        super().__init__()
        self.network, self.call = network.eval(), call

    def forward(self, *inputs):
        return self.call(self.network, *inputs)


def export(module, example, free, dynamo, folder):
    """`free` names the axes that vary, for each input."""
    axes = {"dynamic_axes": free}
    if dynamo:
        pytest.importorskip("onnxscript")
        each = (dict.fromkeys(free[name], torch.export.Dim.DYNAMIC) for name in example)
        axes = {"dynamic_shapes": (tuple(each),)}
    tensors = tuple(map(torch.from_numpy, example.values()))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        file = folder / "m.onnx"
        torch.onnx.export(
            module.eval(), tensors, file, dynamo=dynamo, input_names=[*example], **axes
        )
    return file


def checked_runner(file, device):
    engine, oracle = conrod.build(file, device), onnxruntime.InferenceSession(file)

    def run(inputs):
        outputs = list(engine.run(inputs).values())
        for got, want in zip(outputs, oracle.run(None, inputs), strict=True):
            assert got.shape == want.shape
            assert np.linalg.norm(got - want) <= 1e-4 * np.linalg.norm(want)
        return outputs

    return run


def sentences(batch, length):
    ids = np.random.default_rng(length).integers(1000, 30000, (batch, length))
    mask = np.int64(np.arange(length) < length - np.arange(batch)[:, None])
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}


@pytest.mark.parametrize("source", ["published", "traced", "dynamo"])
def test_minilm(source, device, tmp_path):
    if source == "published":
        from huggingface_hub import hf_hub_download

        file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    else:
        network = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
        module = Flat(network, lambda encoder, *inputs: encoder(*inputs).last_hidden_state)
        free = {name: {0: "batch", 1: "length"} for name in sentences(2, 8)}
        file = export(module, sentences(2, 8), free, source == "dynamo", tmp_path)
    run = checked_runner(file, device)
    for batch, length in [(1, 5), (3, 40)]:
        run(sentences(batch, length))


def next_token(network, ids, mask, *past):
    cache = transformers.DynamicCache()
    for layer in range(len(past) // 2):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    result = network(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True)
    layers = result.past_key_values.layers
    return result.logits, *(part for layer in layers for part in (layer.keys, layer.values))


@EXPORTERS
def test_distilgpt2_generates_with_its_cache(dynamo, device, tmp_path):
    def feed(ids, past):
        mask = np.ones((1, past[0].shape[2] + ids.shape[1]), np.int64)
        return {"ids": ids, "mask": mask} | {f"past{i}": part for i, part in enumerate(past)}

    def blank(length):
        return [np.zeros((1, 12, length, 64), np.float32) for _ in range(12)]

    network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    ids = np.array([[464, 1468, 7696, 373]])
    example = feed(ids, blank(3))
    free = {name: {2: "past"} for name in example} | {"ids": {1: "new"}, "mask": {1: "all"}}
    run = checked_runner(export(Flat(network, next_token), example, free, dynamo, tmp_path), device)
    past = blank(0)
    for _ in range(50):
        logits, *past = run(feed(ids, past))
        ids = logits[:, -1:].argmax(-1)
    assert past[0].shape[2] == 53


@EXPORTERS
def test_detr(dynamo, device, tmp_path):
    def detect(network, pixels):
        result = network(pixels)
        return result.logits, result.pred_boxes

    def picture(*sides):
        return {"pixels": np.random.default_rng(0).standard_normal((1, 3, *sides), np.float32)}

    network = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    free = {"pixels": {2: "height", 3: "width"}}
    file = export(Flat(network, detect), picture(256, 320), free, dynamo, tmp_path)
    run = checked_runner(file, device)
    for sides in [(256, 320), (301, 217)]:
        run(picture(*sides))
