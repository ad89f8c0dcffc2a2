#!/usr/bin/env bash
# Rescore a decode directory with the phoneme LSTM of an LM folder, sweep the weights and score.
#
# Usage: steps/lmrescore_plm.sh [options] <old-lm> <lm-folder> <data> <in-decode-dir> <out-decode-dir>
# Example: steps/lmrescore_plm.sh --nj 4 small.arpa exp/lm data/dev exp/tri3/decode exp/tri3/decode_plm
set -euo pipefail
# shellcheck source=steps/lmrescore_common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/lmrescore_common.sh"

lmrescore --only phones "$@"
