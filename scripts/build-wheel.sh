#!/usr/bin/env bash
# Writes a source distribution, and a manylinux wheel built from it, to the given folder or dist/.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$root/dist}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"${PYTHON:-python3}" -m venv "$scratch/tools"
PATH=$scratch/tools/bin:$PATH
pip install --quiet --disable-pip-version-check auditwheel build patchelf wheel
python -m build --outdir "$scratch/raw" "$root"
auditwheel repair --wheel-dir "$scratch/repaired" "$scratch"/raw/*.whl

# Other people's code is compiled or copied into the wheel, so their notices go with it.
wheel unpack --dest "$scratch/open" "$scratch"/repaired/*.whl
notices=$(echo "$scratch"/open/*/*.dist-info)/licenses
copied=$(grep -rhoP 'pkg:deb/[^/]+/\K[^@"]+' "$notices/../sboms" || true)
compiled=$(make -s -C "$root" --eval 'list: ; @echo $(BUILD_PACKAGES)' list)
for package in $copied $compiled; do
  notice=/usr/share/doc/$package/copyright
  [[ $package =~ ^(g\+\+|cmake|ninja-build)$ || ! -f $notice ]] || cp "$notice" "$notices/$package"
done
pip install --quiet --disable-pip-version-check nanobind
cp "$scratch"/tools/lib/python*/site-packages/nanobind-*.dist-info/licenses/LICENSE "$notices/nanobind"

mkdir -p "$out"
wheel pack --dest-dir "$out" "$scratch"/open/*
cp "$scratch"/raw/*.tar.gz "$out"
