#!/usr/bin/env bash
# Stage 0: the recipe's corpus and Bible, unless they are on disk already.
#
# Example: steps/download.sh --recipe mboshi --nj 4
set -euo pipefail
# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

run_stage 0 download "" "$@"
