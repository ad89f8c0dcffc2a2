#!/usr/bin/env bash
# Set up whatever is missing, then run the tests, a file at a time on each core. Arguments go to pytest;
# -n 0 keeps them in one process.
#
# Example: tests/run.sh -k lattice
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."

local/setup.sh --dev
# shellcheck source=path.sh
. ./path.sh
# shellcheck source=local/tidy_home.sh
. local/tidy_home.sh
PATH=$PATH:$PLM_ROOT/.tools/kenlm/bin:$PLM_ROOT/.tools/kaldi/bin  # where .ci/run puts them
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
"$PLM_PYTHON" -m pytest -n logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder "$@"
