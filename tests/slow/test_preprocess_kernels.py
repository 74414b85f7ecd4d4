"""Preprocessing on a GPU that does nothing."""

from toolchain import on_idle_gpu


def test_the_kernels_compile_without_a_gpu(no_gpu):
    script = """if True:
        from picture_models import mirror, noise
        mirror(["n", 3, 8, 8], "letterbox filter=lanczos", device="cuda")(noise(20, 30)[None])"""
    on_idle_gpu("-c", script)
