#!/usr/bin/env bash
# Stage 2: the IPA lexicon and an icefall-style lang directory.
#
# Example: steps/prepare_lang.sh --recipe mboshi --nj 4
set -euo pipefail
# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

run_stage 2 lexicon "$PLM_CPU_CMD" "$@"
