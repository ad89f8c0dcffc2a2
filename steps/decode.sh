#!/usr/bin/env bash
# Stage 6: each decoder, tuned on dev, writes words and lattices for dev and test.
#
# Example: steps/decode.sh --recipe mboshi --nj 4
set -euo pipefail
# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

run_stage 6 decode "$PLM_CPU_CMD" "$@"
