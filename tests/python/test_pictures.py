"""`conrod run` on pictures, folders and video."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from command import call, refusal
from picture_models import noise, planar, resized, scene
from small_models import identity, parse, save

pytestmark = pytest.mark.usefixtures("scratch")
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")

PICTURE = scene(24, 40)


@pytest.fixture(autouse=True)
def _models(scratch):
    save(identity(np.uint8, [1, "h", "w", 3]), "bytes.onnx")
    save(identity(np.float32, [1, 3, 4, 8, 8]), "clips.onnx")


def encoded(picture, kind, **options):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, kind, **options)
    return file.getvalue()


def put(path, picture):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)


def outputs(model, *arguments):
    call("run", model, *arguments, "-o", "out.npz")
    return dict(np.load("out.npz"))


def decoded(path):
    return outputs("bytes.onnx", "--input", path)["y"][0]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_png_in_every_mode(mode):
    image = Image.fromarray(np.dstack([PICTURE, noise(24, 40)[..., 0]])).convert(mode)
    image.save("a.png")
    np.testing.assert_array_equal(
        decoded("a.png"), Image.open("a.png").convert("RGBA").convert("RGB")
    )


def test_sixteen_bits_give_their_upper_eight():
    put("a.png", PICTURE[..., 0].astype(np.uint16) * 256 + 200)
    np.testing.assert_array_equal(decoded("a.png"), PICTURE[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("mode", "options"), [("RGB", {}), ("RGB", {"progressive": True}), ("L", {}), ("CMYK", {})]
)
def test_jpeg_is_as_close_to_libjpeg_as_decoders_are(mode, options):
    Image.fromarray(PICTURE).convert(mode).save("A.JPG", **options)
    np.testing.assert_allclose(
        decoded("A.JPG"), np.float32(Image.open("A.JPG").convert("RGB")), atol=3
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    exif.endian = "<>"[orientation % 2]
    for name, tolerance in [("a.jpg", 3), ("a.png", 0)]:
        Image.fromarray(PICTURE).save(name, exif=exif)
        want = np.float32(ImageOps.exif_transpose(Image.open(name)))
        np.testing.assert_allclose(decoded(name), want, atol=tolerance)


def test_a_picture_is_known_by_its_content():
    for name, kind in [("a.jpg", "PNG"), ("nameless", "BMP")]:
        Path(name).write_bytes(encoded(PICTURE, kind))
        np.testing.assert_array_equal(decoded(name), PICTURE)


@pytest.mark.parametrize("source", ["rgb", "bgr"])
def test_an_engine_gives_files_in_the_order_that_it_takes(device, source):
    put("a.png", PICTURE)
    save(identity(np.float32, [2, 3, 12, 16]), "m.onnx")
    call("build", "m.onnx", "--preprocess", f"source={source}", "--device", device)
    got = outputs("m.conrod", "--input", "x=a.png", "--device", device)["y"]
    np.testing.assert_array_equal(got, planar(resized(PICTURE, 12, 16)).repeat(2, 0))


def test_a_grey_model_gets_pillows_grey():
    put("a.png", PICTURE)
    save(identity(np.float32, [1, 1, 24, 40]), "m.onnx")
    got = outputs("m.onnx", "--preprocess", "resize", "--input", "a.png")["y"]
    np.testing.assert_array_equal(got[0, 0], Image.fromarray(PICTURE).convert("L"))


def test_pictures_are_not_guessed_into_floats():
    put("a.png", PICTURE)
    save(identity(np.float32, [1, 3, 24, 40]), "m.onnx")
    assert "--preprocess imagenet" in refusal("run", "m.onnx", "--input", "a.png")


def test_a_folder_runs_in_order_and_names_what_it_leaves_out():
    names = ["2.png", "10.png", "cats/a b.png"]
    for i, name in enumerate(names):
        put(f"d/{name}", noise(5 + i, 7))
    np.save("d/z.npy", PICTURE[None])
    Path("d/notes.txt").write_text("hello")
    Path("d/._2.png").write_text("left by macOS")
    os.symlink("..", "d/cats/up")
    result = call("run", "bytes.onnx", "--input", "d", "-o", "out.npz")
    assert result.stdout.splitlines()[::2] == ["2.png", "10.png", "z.npy", "cats/a b.png"]
    assert "not samples, and are left out: 'notes.txt'\n" in result.stderr
    for i, name in enumerate(names):
        np.testing.assert_array_equal(np.load("out.npz")[f"{name}/y"][0], noise(5 + i, 7))


def test_folders_go_in_step_and_a_file_serves_every_sample():
    text = """(uint8[1,2,2,3] a, uint8[1,2,2,3] b, uint8[1] k) => (uint8[1,2,2,3] y) {
        s = Add(a, b) y = Mul(s, k) }"""
    save(parse(text), "m.onnx")
    for i in range(2):
        put(f"left/{i}.png", np.full((2, 2, 3), i, np.uint8))
        put(f"right/{i}.png", np.full((2, 2, 3), 10 * i + 10, np.uint8))
    np.save("k.npy", np.uint8([2]))
    arguments = ["m.onnx", "--input", "a=left", "--input", "b=right", "--input", "k=k.npy"]
    assert {name: y.max() for name, y in outputs(*arguments).items()} == {
        "0.png/y": 20,
        "1.png/y": 42,
    }
    os.remove("right/1.png")
    assert "'right' has fewer samples than 'left'" in call("run", *arguments, code=1).stderr


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def jpeg_with(marker, offset, content, last=False):
    """Overwrites a part of a progressive file's first or last segment of this kind."""
    file = encoded(PICTURE, "JPEG", progressive=True)
    at = (file.rindex if last else file.index)(marker) + offset
    return file[:at] + content + file[at + len(content) :]


def jpeg_of_many_scans():
    file = encoded(PICTURE, "JPEG", progressive=True)
    return file[:-2] + file[file.rindex(b"\xff\xda") : -2] * 300 + file[-2:]


def jpeg_without(start, stop=None, **options):
    """A stretch of its last scan is missing, in shares of that scan. It ends as it should."""
    file = encoded(noise(64, 64), "JPEG", **options)
    scan = file.rindex(b"\xff\xda")
    first, last = (scan + int((len(file) - 2 - scan) * share) for share in (start, stop or 1))
    return file[:first] + file[last:]


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("restart", [0, 1, 5])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_whole_jpeg_is_not_taken_for_damaged(progressive, restart, mode):
    Path("d").mkdir()
    for side in range(1, 50, 4):
        options = {"progressive": progressive, "restart_marker_blocks": restart}
        image = Image.fromarray(scene(side, side + 3)).convert(mode)
        image.save(f"d/{side}.jpg", quality=2 * side, subsampling=0, comment="a" * 300, **options)
    for name, got in outputs("bytes.onnx", "--input", "d").items():
        want = Image.open("d/" + name.removesuffix("/y")).convert("RGB")
        assert abs(np.int64(got[0]) - want).max() <= 4, name


UNREADABLE = {
    "closed.jpg": (jpeg_without(0.5), "some of its pixels are missing"),
    "tail.jpg": (jpeg_without(0.98), "some of its pixels are missing"),
    "holed.jpg": (jpeg_without(0.3, 0.6), "some of its pixels are missing"),
    "coarse.jpg": (jpeg_without(0.5, progressive=True), "some of its pixels are missing"),
    "restarts.jpg": (jpeg_without(0.3, 0.6, restart_marker_blocks=1), "pixels are missing"),
    "table.jpg": (jpeg_with(b"\xff\xc4", 19, b"\xff\xfe"), "a Huffman table is too long"),
    "late.jpg": (jpeg_with(b"\xff\xc4", 19, b"\xff\xfe", True), "a Huffman table is too long"),
    "huge.jpg": (jpeg_with(b"\xff\xc2", 5, b"\x50\x00\x50\x00"), "cannot hold 20480x20480 pixels"),
    "scans.jpg": (jpeg_of_many_scans(), "more than 256 scans"),
    "empty.jpg": (b"", "it is empty"),
    "cut.jpg": (encoded(PICTURE, "JPEG")[:-50], "cut short"),
    "cut.png": (encoded(PICTURE, "PNG")[:-50], "cut short"),
    "cut.bmp": (encoded(PICTURE, "BMP")[:-50], "cut short"),
    "flipped.png": (flipped(encoded(PICTURE, "PNG"), 500), "a checksum is wrong"),
    "page.jpg": (b"<html>Not found</html>", "not a JPEG, PNG or BMP"),
    "web.jpg": (encoded(PICTURE, "WEBP"), "a WebP picture"),
    "pointer.png": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "cut.npy": (b"\x93NUMPY", "not a whole one"),
    "text.mp4": (b"hello", "ffmpeg"),
}


def test_a_picture_counts_against_the_memory_limit():
    Image.new("1", (8000, 8000)).save("wide.png")
    limited = os.environ | {"CONROD_MEMORY_LIMIT": "50MB"}
    error = refusal("run", "bytes.onnx", "--input", "wide.png", env=limited)
    assert "'wide.png': out of memory" in error


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_sample_is_named_and_the_output_is_spared(name):
    content, reason = UNREADABLE[name]
    put("d/0.png", PICTURE)
    Path("d", name).write_bytes(content)
    Path("out.npz").write_text("earlier")
    error = call("run", "bytes.onnx", "--input", "d", "-o", "out.npz", code=1).stderr
    assert f"error: cannot use 'd/{name}': " in error
    assert reason in error
    assert Path("out.npz").read_text() == "earlier"


def test_a_sample_of_the_wrong_shape_is_named():
    Path("d").mkdir()
    assert "holds no samples" in refusal("run", "bytes.onnx", "--input", "d")
    np.save("d/a.npy", PICTURE)
    assert "'d/a.npy': input 'x' has the wrong shape" in refusal(
        "run", "bytes.onnx", "--input", "d"
    )


def film(path, count):
    """Each frame is flat, and its red is its number."""
    frames = np.zeros((count, 12, 16, 3), np.uint8)
    frames[..., 0] = np.arange(count)[:, None, None]
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "16x12", "-i", "pipe:0"]
    # The frames come ever more slowly, which must not make ffmpeg repeat any.
    coding = ["-vf", "setpts=N*N", "-fps_mode", "passthrough", "-c:v", "png", "-f", "matroska"]
    command = ["ffmpeg", "-v", "error", *source, *coding, f"file:{path}"]
    subprocess.run(command, input=frames.tobytes(), check=True, timeout=60)


def frame_numbers(clips):
    return {name: clip[0, 0, :, 0, 0].tolist() for name, clip in clips.items()}


@needs_ffmpeg
@pytest.mark.parametrize(
    ("steps", "starts", "step"),
    [
        ("resize", [0, 4, 8], 1),
        ("stride=3", [0, 3, 6, 9], 1),
        ("stride=6", [0, 6], 1),
        ("stride=2 subsample=1", [0, 4], 2),
    ],
)
def test_clips_slide_over_a_video(steps, starts, step):
    film("v.mkv", 13)
    call("build", "clips.onnx", "--preprocess", steps)
    want = {f"v.mkv:{i}-{i + 3 * step}/y": list(range(i, i + 4 * step, step)) for i in starts}
    assert frame_numbers(outputs("clips.conrod", "--input", "v.mkv")) == want


def test_folders_of_frames_are_videos_and_deepstream_sets_their_sampling():
    for i in range(11):
        put(f"d/walk/f{i}.png", np.full((9, 9, 3), i, np.uint8))
    for i in range(3):
        put(f"d/wave/f{i}.png", np.full((5, 5, 3), i, np.uint8))
    text = "[property]\nnetwork-input-shape=1;3;4;8;8\n[user-configs]\nstride=1\nsubsample=2"
    Path("c.txt").write_text(text)
    result = call("run", "clips.onnx", "--preprocess", "c.txt", "--input", "d", "-o", "out.npz")
    assert frame_numbers(np.load("out.npz")) == {"walk:0-9/y": [0, 3, 6, 9], "wave:0-0/y": [0] * 4}
    assert "gives 1 frame(s) and a clip takes 4, so the last is repeated" in result.stderr


def test_a_pipeline_s_input_may_be_a_later_clip():
    frames = [scene(8, 8, seed=i) for i in range(12)]
    for i, frame in enumerate(frames):
        put(f"d/walk/{i}.png", frame)
    np.save("theirs.npy", np.stack([planar(frame) for frame in frames[4:8]], 2))
    arguments = ["--preprocess", "resize", "--input", "d", "--pipeline-input", "theirs.npy"]
    text = call("verify", "clips.onnx", *arguments).stdout
    assert text.startswith("theirs is a later sample, 'walk:4-7'\n'theirs.npy' agrees")


@needs_ffmpeg
def test_two_pathways_share_a_clip():
    text = """(float[1,3,3,8,8] slow, float[1,3,8,8,8] fast)
        => (float[1,3,3,8,8] a, float[1,3,8,8,8] b) { a = Identity(slow) b = Identity(fast) }"""
    save(parse(text), "m.onnx")
    film("v.mkv", 10)
    result = call("run", "m.onnx", "--preprocess", "resize", "--input", "v.mkv", "-o", "out.npz")
    got = frame_numbers(np.load("out.npz"))
    assert got == {"v.mkv:0-7/a": [0, 3, 7], "v.mkv:0-7/b": list(range(8))}
    assert "the last 2 frame(s) of 'v.mkv' do not fill another clip" in result.stderr


@needs_ffmpeg
@pytest.mark.parametrize("name", ["-i.mkv", "concat:a|b.mkv", "it's $(a) %d é.mkv"])
def test_a_video_may_have_any_name(name):
    film(name, 2)
    got = outputs("bytes.onnx", "--input", f"x={name}")
    assert {key: y.max() for key, y in got.items()} == {f"{name}:{i}/y": i for i in range(2)}


@needs_ffmpeg
def test_a_playlist_is_not_followed_and_a_cut_video_is_noted():
    film("v.mkv", 40)
    Path("list.mp4").write_text("ffconcat version 1.0\nfile v.mkv\n")
    assert "ffmpeg finds no frames" in refusal("run", "bytes.onnx", "--input", "list.mp4")
    Path("cut.mkv").write_bytes(Path("v.mkv").read_bytes()[:-1000])
    assert "'cut.mkv' is damaged" in call("run", "bytes.onnx", "--input", "cut.mkv").stderr


def test_without_ffmpeg():
    Path("v.mp4").write_text("")
    error = refusal("run", "bytes.onnx", "--input", "v.mp4", env=os.environ | {"PATH": "."})
    assert "the ffmpeg program, which is not on the PATH" in error
