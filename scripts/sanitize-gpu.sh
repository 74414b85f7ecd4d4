#!/usr/bin/env bash
# Runs the GPU tests with Conrod's kernels under compute-sanitizer's memcheck and racecheck.
#   sanitize-gpu.sh PYTHON [PYTEST ARGUMENTS]
set -euo pipefail
python=$1
shift

# Without a GPU every test would be skipped, and the sanitizer would have nothing to find.
"$python" -c 'import conrod; conrod.build("examples/digits/digits.onnx", "cuda")'

# The racecheck of CUDA 13.0 stops with an internal error in tests that call NVIDIA's libraries.
"$python" -m pip install --quiet --disable-pip-version-check nvidia-cuda-sanitizer-api==13.5.76
packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')

# Tuning is slow under a sanitizer, so a plain run fills the cache first.
CONROD_CACHE_DIR=$(mktemp -d)
export CONROD_CACHE_DIR
trap 'rm -rf "$CONROD_CACHE_DIR"' EXIT
"$python" -m pytest -m gpu "$@"

# Some tests provoke errors of the driver, such as running out of memory.
for check in "memcheck --report-api-errors no" racecheck; do
  "$packages/nvidia/cu13/compute-sanitizer/compute-sanitizer" --tool $check --kernel-name kne=run \
      --error-exitcode 1 "$python" -m pytest -m gpu "$@"
done
