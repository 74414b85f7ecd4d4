"""The files that `conrod run` reads and writes, as people save them."""

import io
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

import small_models as models
from command import call, refusal
from small_models import floats

X = floats(2, 3, 4)
A, B = floats(2, 3), floats(2, 3, seed=1)

pytestmark = pytest.mark.usefixtures("scratch")


def run(model, *inputs, options=()):
    arguments = [f"--input={argument}" for argument in inputs]
    call("run", models.save(model, "m.onnx"), "--device=cpu", *arguments, *options, "-o", "out.npz")
    return dict(np.load("out.npz"))


def error_of(model, *inputs):
    return refusal("run", models.save(model, "m.onnx"), *[f"--input={name}" for name in inputs])


def write(path, saver):
    """numpy would add its own extension to a path."""
    with open(path, "wb") as file:
        saver(file)
    return path


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def zipped(file, members):
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


class Unseekable(io.RawIOBase):
    """Makes zipfile put each member's sizes after it."""

    def __init__(self, file):
        self.write = file.write


def version(number):
    return lambda file: np.lib.format.write_array(file, X, number)


def proto(tensor):
    return lambda file: file.write(tensor.SerializeToString())


SAVERS = {
    "plain.npy": lambda file: np.save(file, X),
    "fortran.npy": lambda file: np.save(file, np.asfortranarray(X)),
    "big-endian.npy": lambda file: np.save(file, X.astype(">f4")),
    "both.npy": lambda file: np.save(file, np.asfortranarray(X.astype(">f4"))),
    "version-2.npy": version((2, 0)),
    "version-3.npy": version((3, 0)),
    "python-2.npy": lambda file: file.write(npy(X).replace(b"(2, 3, 4), }   ", b"(2L, 3L, 4L), }")),
    "no extension": lambda file: np.save(file, X),
    "lr=0.1.npy": lambda file: np.save(file, X),
    "misnamed.bin": lambda file: np.save(file, X),
    "named.npz": lambda file: np.savez(file, label=np.arange(3), x=X),
    "unnamed.npz": lambda file: np.savez(file, X),
    "compressed.npz": lambda file: np.savez_compressed(file, x=X),
    "streamed.npz": lambda file: zipped(Unseekable(file), {"x.npy": npy(X)}),
    "by-finder.npz": lambda file: zipped(file, {"x.npy": npy(X), "__MACOSX/._x.npy": "fork"}),
    "input_0.pb": proto(numpy_helper.from_array(X, "another name")),
    "raw.bin": X.tofile,
    "SHOUTED.BIN": X.tofile,
}


@pytest.mark.parametrize("prefix", ["x=", ""])
@pytest.mark.parametrize("name", SAVERS)
def test_every_way_of_saving_gives_the_same_array(name, prefix):
    outputs = run(models.identity("f4", ["n", 3, 4]), prefix + write(name, SAVERS[name]))
    np.testing.assert_array_equal(outputs["y"], X, strict=True)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", "?bBhHiIlLefdFD")
def test_every_type_is_read_and_written(code, order):
    x = (np.arange(6) * (1 + 2j if code in "FD" else 1)).astype(code).reshape(2, 3)
    np.save("x.npy", x.astype(order + code))
    np.testing.assert_array_equal(run(models.identity(code, [2, 3]), "x.npy")["y"], x, strict=True)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int4"])
def test_the_types_of_ml_dtypes_are_nameless_bytes(name):
    x = np.arange(-3, 3).astype(getattr(ml_dtypes, name))
    np.save("x.npy", x)
    assert run(models.identity(x.dtype, [6]), "x.npy")["y"].view(x.dtype).tolist() == x.tolist()


@pytest.mark.parametrize("shape", [(), (1,), (0, 3)])
def test_small_shapes(shape):
    np.savez_compressed("x.npz", x=np.ones(shape, "f4"))
    outputs = run(models.identity("f4", shape), "x.npz")
    np.testing.assert_array_equal(outputs["y"], np.ones(shape, "f4"), strict=True)


def test_a_compressed_array_of_many_megabytes():
    np.savez_compressed("x.npz", x=(x := np.arange(5_000_000, dtype="f4") % 1000))
    np.testing.assert_array_equal(run(models.identity("f4", ["n"]), "x.npz")["y"], x)


WORDS = np.array([["", "naïve"], ["日本語", "🙂"]])


@pytest.mark.parametrize(
    "saved",
    [WORDS, WORDS.astype(">U9"), np.asfortranarray(WORDS), np.char.encode(WORDS, "utf-8")],
    ids=["plain", "big-endian", "fortran", "bytes"],
)
def test_strings(saved):
    np.save("x.npy", saved)
    assert run(models.identity(object, [2, 2]), "x.npy")["y"].tolist() == WORDS.tolist()


def test_a_sequence_is_numbered_and_an_empty_optional_is_left_out():
    model = models.parse("""(seq(float[n]) s, optional(float[1]) o)
        => (seq(float[n]) t, optional(float[1]) p) { t = Identity(s) p = Identity(o) }""")
    np.savez("named.npz", **{"s/1": floats(3), "s/0": floats(2)})
    np.savez("listed.npz", floats(2), floats(3))
    for argument in ("named.npz", "s=listed.npz"):
        outputs = {name: array.tolist() for name, array in run(model, argument).items()}
        assert outputs == {"t/0": floats(2).tolist(), "t/1": floats(3).tolist()}


@pytest.mark.parametrize("name", ["input:0", "/head/x.1", "a=b", "größe"])
def test_names_as_exporters_write_them(name):
    np.save("x.npy", A)
    model = models.identity("f4", ["n", 3], names=(name, name + "_out"))
    outputs = run(model, f"{name}=x.npy", options=["--shape", f"{name}=2x3"])
    np.testing.assert_array_equal(outputs[name + "_out"], A)


@pytest.mark.parametrize(
    "inputs", [["both.npz"], ["a=both.npz", "b=both.npz"], ["b=b.npy", "only-a.npz"]], ids=str
)
def test_several_inputs(inputs):
    np.savez("both.npz", b=B, a=A)
    np.savez("only-a.npz", a=A)
    np.save("b.npy", B)
    outputs = run(models.pair(), *inputs)
    assert list(outputs) == ["total", "difference"]
    np.testing.assert_array_equal(outputs["difference"], A - B)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (["input1=a.npy"], "its inputs: 'a' float32[n,3], 'b' float32[n,3]"),
        (["a.npy"], "say which, as in a=FILE"),
        (["a=a.npy"], "input 'b' is missing"),
        (["a=a.npy", "a=a.npy"], "input 'a' was given already"),
        (["a=absent.npy"], "cannot read 'absent.npy'"),
        (["unnamed.npz"], "its arrays: 'arr_0', 'arr_1'\n  the inputs: 'a', 'b'"),
        (["a=unnamed.npz"], "it has no array 'a'"),
    ],
    ids=str,
)
def test_inputs_that_do_not_add_up(inputs, words):
    np.save("a.npy", A)
    np.savez("unnamed.npz", A, B)
    assert words in error_of(models.pair(), *inputs)


def content(data):
    return lambda file: file.write(data)


BAD_FILES = {
    "double.npy": (content(npy(X.astype("f8"))), "float32[n,3,4]\n  given:    float64[2,3,4]"),
    "transposed.npy": (content(npy(X.T)), "float32[n,3,4]\n  given:    float32[4,3,2]"),
    "cut.npy": (content(npy(X)[:-1]), "cut short"),
    "cut-early.npy": (content(npy(X)[:30]), "cut short"),
    "empty.npy": (content(b""), "not a .npy file"),
    "appended.npy": (content(npy(X) + npy(X)), "more bytes follow"),
    "huge.npy": (content(npy(X).replace(b"4), }" + b" " * 18, b"4" * 19 + b"), }")), "overflows"),
    "pickled.npy": (content(npy({"x": X})), "pickled"),
    "records.npy": (content(npy(np.zeros(2, "f4,i4"))), "records"),
    "dates.npy": (content(npy(np.zeros(2, "M8[s]"))), "no type like"),
    "bfloat16.npy": (content(npy(X.astype(ml_dtypes.bfloat16))), "nameless 2-byte"),
    "pointer.npy": (content(b"version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
    "cut.npz": (content(b"PK\3\4" + bytes(99)), "cut short"),
    "tensor.pt": (lambda file: zipped(file, {"tensor/data.pkl": ""}), "torch.save"),
    "table.csv": (content(b"1,2,3"), "not a .npy, .npz, ONNX .pb or raw .bin"),
    "picture.jpg": (content(X.tobytes()), "--preprocess"),
    "short.bin": (content(X.tobytes()[:-4]), "92 bytes do not fit"),
    "empty.bin": (content(b""), "0 bytes do not fit"),
    "noise.pb": (content(b"\xff" * 20), "cannot use 'noise.pb'"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_for_what_it_is(name):
    saver, words = BAD_FILES[name]
    assert words in error_of(models.identity("f4", ["n", 3, 4]), f"x={write(name, saver)}")


def test_a_raw_file_with_two_open_axes_needs_a_shape():
    model = models.identity("f4", ["n", "m", 4])
    X.tofile("x.bin")
    assert "--shape x=" in error_of(model, "x.bin")
    np.testing.assert_array_equal(run(model, "x.bin", options=["--shape=x=2x3x4"])["y"], X)
    call("build", "m.onnx", "--shape=x=3x2x4")
    assert "reading 'x.bin' as float32[3,2,4]" in call("run", "m.conrod", "--input=x.bin").stderr


def test_one_output_may_go_into_an_npy():
    np.save("x.npy", X)
    model = models.save(models.identity("f4", X.shape), "m.onnx")
    call("run", model, "--input=x.npy", "-o", "y.npy")
    assert Path("y.npy").read_bytes()[-X.nbytes :] == X.tobytes()
    np.testing.assert_array_equal(np.load("y.npy"), X, strict=True)
    assert "write an .npz" in refusal("run", models.save(models.pair(), "m.onnx"), "-o", "z.npy")


@pytest.mark.parametrize("name", ["y.pb", "y.bin", "y.RAW", "y.npz.json"])
def test_outputs_do_not_go_under_the_name_of_another_format(name):
    error = refusal("run", models.save(models.pair(), "m.onnx"), "-o", name)
    assert "end the name in .npz" in error
    assert not Path(name).exists()
