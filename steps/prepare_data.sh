#!/usr/bin/env bash
# Stage 1: Lhotse manifests, references, features and the normalised LM texts.
#
# Example: steps/prepare_data.sh --recipe mboshi --nj 4
set -euo pipefail
# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

run_stage 1 data "$PLM_CPU_CMD" "$@"
