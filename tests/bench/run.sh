#!/usr/bin/env bash
# Install the peers, then run one benchmark. Run nothing else meanwhile.
#
# Example: tests/bench/run.sh decoders.compare DATA
set -euo pipefail
root=$(dirname -- "${BASH_SOURCE[0]}")/../..
"$root/local/setup.sh" --dev
# shellcheck source=path.sh
. "$root/path.sh"

export PEERS_PYTHON=$PLM_ROOT/.venv-peers/bin/python
requirements=$PLM_ROOT/tests/bench/requirements-peers.txt
if ! "$PEERS_PYTHON" -I "$PLM_ROOT/local/has_requirements.py" "$requirements" 2>/dev/null; then
  # The peers have no builds for a later Python than k2's.
  "${K2_PYTHON:?the peers need the Python that k2 has}" -m venv --clear "$PLM_ROOT/.venv-peers"
  "$PEERS_PYTHON" -m pip install --quiet --requirement "$requirements"
fi
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
exec "$PLM_PYTHON" -m "tests.bench.${1:?name a benchmark, such as decoders.compare}" "${@:2}"
