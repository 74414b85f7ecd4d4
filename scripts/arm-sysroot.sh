#!/usr/bin/env bash
# Unpacks Debian's arm64 builds of the given packages into a folder, for the cross-compiler.
# apt works on lists of its own, so this needs no root and changes nothing outside the folder.
set -euo pipefail

if (($# < 2)); then
  echo "usage: $0 FOLDER PACKAGE..." >&2
  exit 2
fi
mkdir -p "$1"
sysroot=$(realpath "$1")
shift
[[ -f $sysroot/packages && $(<"$sysroot/packages") == "$*" ]] && exit 0

echo "Unpacking into $sysroot, for arm64: $*"
work=$(mktemp -d "$sysroot/apt.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
  -o Dir::State::Lists="$work/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$work"
  -o APT::Sandbox::User="$(id -un)")

# A source that has nothing for arm64 does no harm, as long as another has the packages.
"${apt[@]}" update || true
if ! (cd "$work" && "${apt[@]}" download "$@"); then
  echo "apt's sources have no arm64 build of these. Debian's do; on Ubuntu, add its ports archive." >&2
  exit 1
fi
for package in "$work"/*.deb; do
  dpkg-deb --extract "$package" "$sysroot"
done
# Only the static libraries are wanted, so that the board needs none of them installed.
find "$sysroot" -name "*.so" -type l -delete
echo "$*" >"$sysroot/packages"
