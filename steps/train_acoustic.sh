#!/usr/bin/env bash
# Stage 4: the phone CTC model, and its posteriors for dev and test.
#
# Example: steps/train_acoustic.sh --recipe mboshi --nj 4
set -euo pipefail
# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

run_stage 4 acoustic "$PLM_GPU_CMD" "$@"
