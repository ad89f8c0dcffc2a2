#!/usr/bin/env bash
# Make whichever of .venv and .venv-k2 is missing or out of date. It needs no root, and when both are
# in order it needs no network and takes a moment. With --dev, .venv also gets the test tools.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/../path.sh"
# shellcheck source=local/lock.sh
. "$PLM_ROOT/local/lock.sh"
own_python=$PLM_PYTHON own_k2_python=${K2_PYTHON:-}
[[ $own_python != "$PLM_ROOT/.venv/bin/python" ]] || own_python=
[[ $own_k2_python != "$PLM_ROOT/.venv-k2/bin/python" ]] || own_k2_python=
cd "$PLM_ROOT"
PATH=${PATH//"$PLM_ROOT/.venv/bin:"/}  # an environment must not be made from one that may be removed
unset PYTHONPATH
python_version=$(<.python-version)

say() { echo "set-up: $*" >&2; }

case $* in
  "") requirements=(requirements.txt) ;;
  --dev) requirements=(requirements.txt requirements-dev.txt) ;;
  *) say "usage: local/setup.sh [--dev]" && exit 2 ;;
esac

# find_python VERSION...: print the first of these Pythons, such as 3.14, that is here and can make a venv.
find_python() {
  local version python
  for version; do
    for python in "python$version" python3 /usr/bin/python3 "${PYENV_ROOT:-${HOME:-}/.pyenv}/versions/$version"*/bin/python3 \
      ".tools/python$version/bin/python3" .tools/uv/*/bin/python3; do
      "$python" -I -c "
import ensurepip, ssl, sys, venv
sys.exit('%d.%d' % sys.version_info[:2] != '$version' or print(sys.executable))" 2>/dev/null && return
    done
  done
  return 1
}

# fetch_python VERSION: put it under .tools/, with whichever package manager is here.
fetch_python() {
  local manager prefix=$PLM_ROOT/.tools/python$1
  for manager in micromamba mamba conda; do
    command -v "$manager" >/dev/null || continue
    say "getting Python $1 from conda-forge"
    rm -rf "$prefix"
    MAMBA_ROOT_PREFIX=$PLM_ROOT/.cache/mamba MAMBA_REGISTER_ENVS=false CONDA_REGISTER_ENVS=false \
      "$manager" create -q -y -p "$prefix" --override-channels -c conda-forge "python=$1" pip >&2 &&
      return
  done
  command -v uv >/dev/null && UV_PYTHON_BIN_DIR=$PLM_ROOT/.tools/bin uv python install --install-dir .tools/uv "$1" >&2
}

get_python() { find_python "$@" || { fetch_python "$1" && find_python "$1"; }; }

# An environment holds the file `unfinished` from before an install begins until it has ended well.
is_whole() { [[ ! -e $1/unfinished ]] && "$1/bin/python" -I -c '' 2>/dev/null; }

is_ready() { is_whole "$1" && "$1/bin/python" -I local/has_requirements.py "${@:2}"; }

pip_install() { "$1/bin/python" -m pip install --disable-pip-version-check --no-input "${@:2}" >&2; }

# begin_install VENV PYTHON REQUIREMENTS...: add these to a whole environment, or make any other anew.
begin_install() {
  local files=("${@:3}")
  files=("${files[@]/#/--requirement=}")
  if is_whole "$1"; then
    # A trial first, so that a network that is down does not spoil an environment that works.
    pip_install "$1" --quiet --dry-run "${files[@]}" && touch "$1/unfinished"
  else
    rm -rf "$1" && mkdir "$1" && touch "$1/unfinished" && "$2" -m venv "$1"
  fi && pip_install "$1" "${files[@]}"
}

main_is_current() { [[ $(.venv/bin/python -V 2>/dev/null) == "Python $python_version."* ]]; }

main_is_ready() { main_is_current && is_ready .venv "${requirements[@]}" && .venv/bin/plm --help >/dev/null 2>&1; }

set_up_main() {
  local python
  python=$(get_python "$python_version") || {
    say "found no Python $python_version with the venv module; install one, or uv, or micromamba"
    exit 1
  }
  hold_lock "$python" .cache/setup.lock set-up
  main_is_ready && return
  say "installing .venv (about 6 GB, a few minutes)"
  main_is_current || rm -rf .venv  # an earlier release made it with another Python
  if ! { begin_install .venv "$python" "${requirements[@]}" && pip_install .venv --no-deps --editable .; }; then
    say "could not install .venv; pip's message is above. Mend that and run this again"
    exit 1
  fi
  rm .venv/unfinished
}

k2_is_ready() { is_ready .venv-k2 requirements-k2.txt requirements-k2-wheel.txt; }

set_up_k2() {
  local python
  [[ $(uname -sm) == "Linux x86_64" ]] || { say "k2's wheel is for x86-64 Linux only" && return 1; }
  python=$(get_python 3.11 3.10) || { say "k2's wheel needs Python 3.11 or 3.10, and none was found" && return 1; }
  hold_lock "$python" .cache/setup.lock set-up
  k2_is_ready && return
  say "installing .venv-k2 (about 4 GB)"
  begin_install .venv-k2 "$python" requirements-k2.txt &&
    pip_install .venv-k2 --no-deps --require-hashes --requirement requirements-k2-wheel.txt &&
    .venv-k2/bin/python -I -c 'import k2' &&
    rm .venv-k2/unfinished
}

[[ -n $own_python ]] || main_is_ready || set_up_main
[[ -n $own_k2_python ]] || k2_is_ready || set_up_k2 ||
  say "going on without k2, so its decoders are left out. To have them, install k2" \
    "(https://k2-fsa.github.io/k2/installation/) in any environment and set K2_PYTHON to that interpreter"
