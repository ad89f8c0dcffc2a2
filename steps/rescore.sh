#!/usr/bin/env bash
# Stage 7: the lattices are rescored with the full-count word n-gram.
#
# Example: steps/rescore.sh --recipe mboshi --nj 4
set -euo pipefail
# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

run_stage 7 rescore "$PLM_CPU_CMD" "$@"
