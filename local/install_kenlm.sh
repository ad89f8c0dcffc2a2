#!/usr/bin/env bash
# Install KenLM's Python module, which reads its binary files, in PLM_PYTHON's environment or else in the
# active one. It needs a C++ compiler. The C++ that release 0.3.0 ships for the module does not compile on
# Python 3.13 or later, so Cython writes it again from its source.
#
# Example: local/install_kenlm.sh
set -euo pipefail
python=${PLM_PYTHON:-python3}
"$python" -c 'import kenlm' 2>/dev/null && exit

work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT
"$python" -m pip download --quiet --no-deps --no-binary kenlm --dest "$work" kenlm==0.3.0
mkdir "$work/source"
tar -xzf "$work"/kenlm-*.tar.gz -C "$work/source" --strip-components 1
"$python" -m pip install --quiet --target "$work/tools" cython
(cd "$work/source/python" && PYTHONPATH=$work/tools "$python" -m cython --cplus -2 kenlm.pyx -o kenlm.cpp)
"$python" -m pip install "$work/source"
