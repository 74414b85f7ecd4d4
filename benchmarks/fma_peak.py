"""The most float32 arithmetic that this processor does, under Conrod's instruction set."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROUNDS = 5_000_000


def lanes() -> int:
    flags = Path("/proc/cpuinfo").read_text().split()
    widest = 16 if "avx512f" in flags else 8 if "avx2" in flags else 4
    return min(widest, {"portable": 4, "avx2": 8}.get(os.environ.get("CONROD_CPU_ISA", ""), 16))


@functools.cache
def operations_a_millisecond(threads: int) -> float:
    """The best of many short tries, since other work on the machine only ever slows one."""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/fma_peak.so"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", f"-DLANES={lanes()}", "-shared"]
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", *flags, "-fPIC", source, "-o", library], check=True)
        multiply_add = ctypes.CDLL(library).multiply_add
    multiply_add.argtypes, multiply_add.restype = [ctypes.c_long], ctypes.c_double
    rates = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(50):
            start = time.perf_counter()
            operations = sum(pool.map(multiply_add, [ROUNDS] * threads))
            rates.append(float(operations) / (1e3 * (time.perf_counter() - start)))
    return max(rates)
