#!/usr/bin/env bash
# Install plm in a new environment as a user would, and run tests/installed.py outside the checkout.
#
#   --python PYTHON  the interpreter (default: python3)
#   --git            the last commit, by its Git URL, in place of a wheel of the working tree
#   --light          the install without torch
#    --keep DIR       work in this new folder and leave it, in place of a temporary one
#
# Example: tests/install.sh --python python3.14
set -euo pipefail
root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
python=python3 git='' light='' work=''
while (($#)); do
  case $1 in
    --python) python=${2:?--python needs an interpreter} && shift ;;
    --keep) work=${2:?--keep needs a folder} && shift ;;
    --git) git=yes ;;
    --light) light=yes ;;
    *) sed -n '2,/^set/s/^# \{0,1\}//p' "${BASH_SOURCE[0]}" >&2 && exit 2 ;;
  esac
  shift
done

if [[ $work ]]; then
  mkdir -- "$work"
  work=$(CDPATH='' cd -- "$work" && pwd)
else
  work=$(mktemp -d "${TMPDIR:-/tmp}/plm install.XXXXXX")
  trap 'rm -rf -- "$work"' EXIT
fi
unset PYTHONPATH PLM_ROOT PLM_PYTHON K2_PYTHON NUMBA_CACHE_DIR  # from path.sh
"$python" -m venv "$work/env"
cd -- "$work"
python=$work/env/bin/python
install=("$python" -m pip install --disable-pip-version-check --no-input)

if [[ $git ]]; then
  source=git+$("$python" -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).as_uri())' "$root")
  git -C "$root" archive HEAD tests | tar -x
else
  "${install[@]}" --quiet --target builder build
  PYTHONPATH=builder "$python" -m build --outdir dist "$root"  # an sdist, and the wheel from that
  source=$(echo dist/*.whl)
  cp -R -- "$root/tests" .
  git -C "$root" ls-files --cached --others --exclude-standard plm >files.txt
fi

if [[ $light ]]; then
  "${install[@]}" --requirement "$root/requirements-light.txt"
  "${install[@]}" --no-deps "$source"
else
  "${install[@]}" "$source"
  "$python" -m pip check
fi

# The test tools stay out of the environment, so that the command cannot lean on what they bring.
"${install[@]}" --quiet --target tools pytest hypothesis
PLM_LIGHT=$light PYTHONPATH=tools "$python" -m pytest --import-mode=importlib --verbose tests/installed.py
