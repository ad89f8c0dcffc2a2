#!/usr/bin/env bash
# Stage 8: icefall's result files, RESULTS.md, report.html, and the model folder for `plm transcribe`.
#
# Example: steps/score.sh --recipe mboshi --nj 4
set -euo pipefail
# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

run_stage 8 score "$PLM_CPU_CMD" "$@"
