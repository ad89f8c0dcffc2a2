#!/usr/bin/env bash
# Set up whatever is missing, then run the tests. Arguments go to pytest.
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
"$PLM_PYTHON" -m pytest "$@"
