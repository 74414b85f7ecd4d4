#!/usr/bin/env bash
# Runs the GPU tests with Conrod's kernels under compute-sanitizer's memcheck and racecheck.
#   sanitize-gpu.sh PYTHON [PYTEST ARGUMENTS]
set -euo pipefail
python=$1
shift

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CONROD_CACHE_DIR=$work/cache

nvcc -arch=native tests/c/planted_race.cu -o "$work/race"

# Skipped tests would leave the sanitizer nothing to find.
export CONROD_REQUIRE_GPU=1
"$python" -c 'import conrod; conrod.build("examples/digits/digits.onnx", "cuda")'

# The racecheck of CUDA 13.0 stops with an internal error in tests that call NVIDIA's libraries.
"$python" -m pip install --quiet --disable-pip-version-check nvidia-cuda-sanitizer-api==13.5.76
packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')

# A host backtrace takes Python's GIL inside the driver, at every launch.
sanitizer=("$packages/nvidia/cu13/compute-sanitizer/compute-sanitizer" --kernel-name kne=run
           --show-backtrace device --error-exitcode 1)
# Without exact memory and padding, an overrun lands in a neighbour and counts as valid.
# Some tests provoke errors of the driver, such as running out of memory.
memcheck=(env CONROD_EXACT_MEMORY=1 "${sanitizer[@]}" --tool memcheck --padding 4096
          --check-tensor-ops yes --report-api-errors no)
# racecheck loses track of launches that many threads make at once. The races it seeks lie within one.
racecheck=(env CONROD_TAKE_TURNS=1 "${sanitizer[@]}" --tool racecheck --force-blocking-launches)

must_report() {
  local fault=$1
  shift
  if "$@" > "$work/report" 2>&1 || ! grep -q "$fault" "$work/report"; then
    cat "$work/report"
    echo "error: a planted fault was not reported as '$fault', so a clean run would prove nothing" >&2
    exit 1
  fi
}
# Past 255 floats lies the slack of a rounded-up block, and past 256 the next block.
for length in 255 256; do
  must_report 'Invalid __global__ read' "${memcheck[@]}" "$python" tests/python/planted_overrun.py $length
done
must_report 'Race reported' "${racecheck[@]}" "$work/race"

# Tuning is slow under a sanitizer, so a plain run fills the cache first.
tests=("$python" -m pytest -o faulthandler_timeout=1800 -o faulthandler_exit_on_timeout=true)
"${tests[@]}" -m gpu "$@"
"${memcheck[@]}" "${tests[@]}" -m gpu "$@"
"${racecheck[@]}" "${tests[@]}" -m "gpu and not nonblocking" "$@"
