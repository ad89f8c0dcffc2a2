#!/usr/bin/env bash
# Build KenLM's lmplz and build_binary from its source package on PyPI, into .tools/kenlm/bin.
# It needs a C++ compiler, CMake, and Boost's program_options, system, thread and test libraries.
#
# Example: tests/bench/ngram/build_kenlm.sh
set -euo pipefail
here=$(dirname -- "${BASH_SOURCE[0]}")
# shellcheck source=path.sh
. "$here/../../../path.sh"
tools=$PLM_ROOT/.tools/kenlm
[[ -x $tools/bin/lmplz && -x $tools/bin/build_binary ]] && exit
if ! command -v cmake >/dev/null; then
  echo "$0: cmake is missing; on Debian: apt install g++ cmake libboost-{program-options,system,thread,test}-dev" >&2
  exit 1
fi

mkdir -p "$tools/bin"
work=$(mktemp -d "$tools/build.XXXXXX")
trap 'rm -rf -- "$work"' EXIT
"$PLM_PYTHON" -m pip download --quiet --no-cache-dir --no-deps --no-binary kenlm --dest "$work" \
  "$(grep '^kenlm==' "$here/../requirements-peers.txt")"
tar -xzf "$work"/kenlm-*.tar.gz -C "$work" --strip-components 1
cmake -S "$work" -B "$work/build" -DCMAKE_BUILD_TYPE=Release -DKENLM_MAX_ORDER=8
cmake --build "$work/build" --parallel "$(getconf _NPROCESSORS_ONLN)" --target lmplz build_binary
mv -- "$work/build/bin/lmplz" "$work/build/bin/build_binary" "$tools/bin"
