#!/usr/bin/env bash
# Stage 5: k2 graphs: the WFST baseline, and the lexicon under the phoneme n-gram.
#
# Example: steps/make_graphs.sh --recipe mboshi --nj 4
set -euo pipefail
# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

run_stage 5 graphs "$PLM_CPU_CMD" "$@"
