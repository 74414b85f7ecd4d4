#!/usr/bin/env bash
# Runs each fuzzer of a sanitized build on its corpus, and fails if any input broke it.
#   fuzz.sh BUILD MINUTES JOBS TARGET...
set -euo pipefail

build=$(realpath "$1") minutes=$2 jobs=$3
shift 3
export CONROD_MEMORY_LIMIT=64MB CONROD_CACHE_DIR=$build/cache
# A small quarantine, so that a process's size says something about the input.
export ASAN_OPTIONS=quarantine_size_mb=32:malloc_context_size=4:symbolize=0:detect_stack_use_after_return=0

# A finding ends the process, and another takes its place. libFuzzer's own -fork does that too, but
# spends most of the time on starting processes and merging what they found.
fuzz() {
  local end=$((SECONDS + minutes * 60))
  # Large pictures would take nearly all the time.
  [[ $1 != sample_file ]] || CONROD_MEMORY_LIMIT=200kB
  while ((SECONDS < end)); do
    # The entropic schedule would take half the time.
    "$build/tests/fuzz/fuzz_$1" "$build/corpus/$1" -max_total_time=$((end - SECONDS + 1)) \
      -entropic=0 -print_funcs=0 -print_final_stats=1 -max_len=8000 -timeout=10 \
      -rss_limit_mb=1500 -malloc_limit_mb=500 || sleep 1
  done
}
export -f fuzz
export build minutes

for target in "$@"; do
  mkdir -p "$build/found/$target"
  cd "$build/found/$target"
  seq "$jobs" | xargs -P "$jobs" -I{} bash -c 'fuzz "$0"' "$target"
done

if find "$build/found" -type f ! -name 'slow-unit-*' | grep .; then
  echo "These inputs are findings. To see one: $build/tests/fuzz/fuzz_TARGET FILE" >&2
  exit 1
fi
