"""Engine.save and conrod.load."""

import json
import os
import struct
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import conrod
import small_models as models
from command import call
from small_models import check_dense, floats

X = floats(3, 4)


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "dense.conrod"
    conrod.build(models.dense(), "cpu", shapes={"x": (3, 4)}).save(path)
    return path


def rewrite(path, change):
    """Applies `change` to the members by name, as a zip tool would."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def edit_manifest(path, **fields):
    def change(members):
        members["conrod.json"] = json.dumps(json.loads(members["conrod.json"]) | fields)

    rewrite(path, change)


def test_a_loaded_engine_needs_no_tuning(device, tmp_path, monkeypatch, caplog):
    built = conrod.build(models.dense(), device, shapes={"x": (3, 4)})
    built.save(tmp_path / "e")
    monkeypatch.setenv("CONROD_CACHE_DIR", str(tmp_path / "empty"))
    loaded = conrod.load(tmp_path / "e", device)
    np.testing.assert_array_equal(loaded.run({"x": X})["y"], built.run({"x": X})["y"])
    assert caplog.text == ""
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "e").read_bytes()


def test_an_engine_moves_between_the_cpu_and_the_gpu(gpu, saved, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CONROD_CACHE_DIR", str(tmp_path / "empty"))
    on_gpu = conrod.load(saved, gpu)
    assert "tuned again" in caplog.text
    check_dense(on_gpu.run({"x": X})["y"], X)
    on_gpu.save(saved)
    check_dense(conrod.load(saved, "cpu").run({"x": X})["y"], X)


def test_the_precision_that_was_asked_for_is_kept(device, tmp_path):
    conrod.build(models.dense(), "cpu", "fp16").save(tmp_path / "e")
    assert conrod.load(tmp_path / "e", device).precision == {"cpu": "fp32", "cuda": "fp16"}[device]


def test_a_file_of_format_1_still_loads(device):
    engine = conrod.load(Path(__file__).parent / "data" / "format-1.conrod", device)
    assert engine.run({"x": np.float32([[1, 2], [-1, 0]])})["y"].tolist() == [[7, 10], [0, 0]]


def test_it_is_a_zip_that_holds_the_onnx_files_aligned(tmp_path):
    big = models.parse(
        "(float[n,200] x) => (float[n,200] y) { y = MatMul(x, w) }", w=floats(200, 200)
    )
    path = models.save_with_external_weights(big, tmp_path / "m.onnx")
    conrod.build(path, "cpu", shapes={"x": (2, 200)}).save(tmp_path / "e")
    content = (tmp_path / "e").read_bytes()
    with zipfile.ZipFile(tmp_path / "e") as archive:
        assert archive.testzip() is None
        assert archive.read("model/model.onnx") == path.read_bytes()
        assert archive.read("model/weights.bin") == (tmp_path / "weights.bin").read_bytes()
        manifest = json.loads(archive.read("conrod.json"))
        assert (manifest["format"], manifest["shapes"]) == (1, [{"x": [2, 200]}])
        for info in archive.infolist():
            lengths = struct.unpack_from("<HH", content, info.header_offset + 26)
            start = info.header_offset + 30 + sum(lengths)
            assert start % (4096 if info.filename.endswith(".bin") else 64) == 0
            assert info.compress_type == zipfile.ZIP_STORED
        archive.extractall(tmp_path / "unpacked")
    onnx.checker.check_model(tmp_path / "unpacked" / "model" / "model.onnx")


@pytest.mark.parametrize("spare_folder", [".", "absent"])
def test_a_model_of_many_megabytes(spare_folder, scratch, monkeypatch):
    monkeypatch.setenv("TMPDIR", spare_folder)
    table = np.arange(5e6, dtype=np.float32)
    model = models.parse("(int64[n] i) => (float[n] y) { y = Gather(w, i) }", w=table)
    conrod.build(models.save(model, "m"), "cpu").save("e")
    with zipfile.ZipFile("e") as archive:
        assert archive.testzip() is None
    engine = conrod.load("e", "cpu")
    Path("e").write_bytes(b"")
    np.testing.assert_array_equal(engine.run({"i": table.astype(np.int64)})["y"], table)
    assert sorted(os.listdir()) == ["e", "m"]


@pytest.mark.parametrize(
    "fate", [os.remove, lambda path: path.write_bytes(b"")], ids=["gone", "emptied"]
)
def test_an_engine_outlives_the_files_it_came_from(fate, device, tmp_path):
    built = conrod.build(models.save_with_external_weights(models.dense(), tmp_path / "m"), device)
    fate(tmp_path / "m")
    fate(tmp_path / "weights.bin")
    built.save(tmp_path / "e")
    loaded = conrod.load(tmp_path / "e", device)
    fate(tmp_path / "e")
    loaded.save(tmp_path / "e")
    for engine in (built, loaded, conrod.load(tmp_path / "e", device)):
        check_dense(engine.run({"x": X})["y"], X)


def test_a_changed_byte_is_refused_or_changes_nothing(tmp_path):
    path = tmp_path / "e"
    model = models.parse("(float[3,4] x) => (float[3,4] y) { y = Add(x, w) }", w=floats(4))
    conrod.build(model, "cpu").save(path)
    content = path.read_bytes()
    refused = 0
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x81]) + content[at + 1 :])
        try:
            engine = conrod.load(path, "cpu", threads=1)
        except conrod.Error:
            refused += 1
        else:
            np.testing.assert_array_equal(engine.run({"x": X})["y"], X + floats(4))
    assert refused > len(model.SerializeToString())


def test_a_file_that_was_cut_short_is_called_so(saved):
    content = saved.read_bytes()
    for size in (50, len(content) // 2, len(content) - 30):
        saved.write_bytes(content[:size])
        with pytest.raises(conrod.Error, match=r"damaged engine file: .* cut short"):
            conrod.load(saved)


def test_a_newer_format_is_refused(saved):
    edit_manifest(saved, format=2, tuned_by="9.1.0", shapes="something new")
    with pytest.raises(conrod.Error, match=r"format 2, which is newer.*\n.*9\.1\.0: upgrade"):
        conrod.load(saved)


def test_unknown_fields_and_members_are_passed_over(saved):
    edit_manifest(saved, comment="from a later release")
    rewrite(saved, lambda members: members.update({"notes.txt": b"hello", "cache/0": b"?"}))
    check_dense(conrod.load(saved, "cpu").run({"x": X})["y"], X)


@pytest.mark.parametrize(
    "fields",
    [
        {"shapes": 3},
        {"format": "1"},
        {"model": "other"},
        {"format": 7e41},
        {"format": 2**63},
        {"workspace": -1e30},
        {"shapes": [{"x": [2.5, 4]}]},
    ],
    ids=str,
)
def test_a_senseless_manifest_is_refused(fields, saved):
    edit_manifest(saved, **fields)
    with pytest.raises(conrod.Error, match="damaged"):
        conrod.load(saved)


def test_a_profile_whose_sizes_are_no_integers_is_refused(saved):
    sizes = {"min": [1, 4], "opt": [2, 4], "max": [1e40, 4], "is_guess": False}
    envelope = {"profiles": [{"x": sizes}], "implicit_batch": 0}
    edit_manifest(saved, labels={"tensorrt": json.dumps(envelope)})
    error = call("trtexec", f"--loadEngine={saved}", code=1).stderr
    assert "a size is not a 64-bit integer" in error


def test_each_kind_of_file_is_sent_to_the_right_function(saved, tmp_path):
    with pytest.raises(conrod.Error, match="is a Conrod engine, not an ONNX model"):
        conrod.build(saved)
    with pytest.raises(conrod.Error, match="is an ONNX model, not a Conrod engine"):
        conrod.load(models.save(models.dense(), tmp_path / "m.onnx"))
    saved.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    with pytest.raises(conrod.Error, match=r"not a Conrod engine\n.*Git LFS"):
        conrod.load(saved)


@pytest.mark.parametrize(("name", "words"), [("no/such", "No such file"), (".", "folder")])
def test_a_path_that_cannot_be_written_is_explained(name, words, tmp_path):
    with pytest.raises(conrod.Error, match=words):
        conrod.build(models.dense(), "cpu").save(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_saving_through_a_link_keeps_the_link(saved, tmp_path):
    (tmp_path / "link").symlink_to(saved)
    conrod.build(models.pair(), "cpu").save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert "total" in repr(conrod.load(saved, "cpu"))
