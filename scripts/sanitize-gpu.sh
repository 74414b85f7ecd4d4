#!/usr/bin/env bash
# Runs the GPU tests with Conrod's kernels under compute-sanitizer's memcheck and racecheck.
#   sanitize-gpu.sh PYTHON [PYTEST ARGUMENTS]
set -euo pipefail
python=$1
shift

# Skipped tests would leave the sanitizer nothing to find.
export CONROD_REQUIRE_GPU=1
"$python" -c 'import conrod; conrod.build("examples/digits/digits.onnx", "cuda")'

# The racecheck of CUDA 13.0 stops with an internal error in tests that call NVIDIA's libraries.
"$python" -m pip install --quiet --disable-pip-version-check nvidia-cuda-sanitizer-api==13.5.76
packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')

# A host backtrace takes Python's GIL inside the driver, at every launch.
sanitizer=("$packages/nvidia/cu13/compute-sanitizer/compute-sanitizer" --kernel-name kne=run
           --show-backtrace device --error-exitcode 1)
tests=("$python" -m pytest -m gpu -o faulthandler_timeout=1800 -o faulthandler_exit_on_timeout=true "$@")

# Tuning is slow under a sanitizer, so a plain run fills the cache first.
CONROD_CACHE_DIR=$(mktemp -d)
export CONROD_CACHE_DIR
trap 'rm -rf "$CONROD_CACHE_DIR"' EXIT
"${tests[@]}"

# Some tests provoke errors of the driver, such as running out of memory.
"${sanitizer[@]}" --tool memcheck --report-api-errors no "${tests[@]}"
# It loses track of launches that many threads make at once. The races it seeks lie within one.
"${sanitizer[@]}" --tool racecheck --force-blocking-launches "${tests[@]}"
