# shellcheck shell=bash
# Which interpreters run the recipes. Source this file to have the `plm` command in your shell.
#
#   PLM_PYTHON  an interpreter of your own that has plm's dependencies; the default is .venv's
#   K2_PYTHON   one that imports k2; the default is PLM_PYTHON if it does, else .venv-k2's

PLM_ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" && pwd)
export PLM_ROOT
export PLM_PYTHON=${PLM_PYTHON:-$PLM_ROOT/.venv/bin/python}
export PYTHONPATH=$PLM_ROOT${PYTHONPATH:+:$PYTHONPATH}
export PATH=$PLM_ROOT/.venv/bin:$PATH
export PYTHONUTF8=1  # IPA is printed whatever the locale

# What libraries would leave in the home folder stays in the checkout.
export NUMBA_CACHE_DIR=${NUMBA_CACHE_DIR:-$PLM_ROOT/.cache/numba}
export MPLCONFIGDIR=${MPLCONFIGDIR:-$PLM_ROOT/.cache/matplotlib}
export TORCH_HOME=${TORCH_HOME:-$PLM_ROOT/.cache/torch}
export TORCHINDUCTOR_CACHE_DIR=${TORCHINDUCTOR_CACHE_DIR:-$PLM_ROOT/.cache/inductor}
export TRITON_CACHE_DIR=${TRITON_CACHE_DIR:-$PLM_ROOT/.cache/triton}
export CUDA_CACHE_PATH=${CUDA_CACHE_PATH:-$PLM_ROOT/.cache/cuda}

# torch's idle threads otherwise spin for so long that training crawls whenever a core is shared.
export GOMP_SPINCOUNT=${GOMP_SPINCOUNT:-10000}

if [[ -z ${K2_PYTHON:-} ]]; then
  if "$PLM_PYTHON" -c 'import importlib.util as u; raise SystemExit(not u.find_spec("k2"))' 2>/dev/null; then
    export K2_PYTHON=$PLM_PYTHON
  elif [[ -x $PLM_ROOT/.venv-k2/bin/python && ! -e $PLM_ROOT/.venv-k2/unfinished ]]; then
    export K2_PYTHON=$PLM_ROOT/.venv-k2/bin/python
  fi
fi
