#!/usr/bin/env bash
# Stage 3: for each LM text, the phoneme LSTM, phoneme and word counts, and a pruned first-pass model.
#
# Example: steps/train_lms.sh --recipe mboshi --nj 4
set -euo pipefail
# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

run_stage 3 lm "$PLM_GPU_CMD" "$@"
