#!/usr/bin/env bash
# Rescore a decode directory with every n-gram of a count store, sweep the weights and score.
#
# Usage: steps/lmrescore_counts.sh [options] <old-lm> <lm> <data> <in-decode-dir> <out-decode-dir>
# Example: steps/lmrescore_counts.sh --nj 4 small.arpa words.counts data/dev exp/tri3/decode exp/tri3/decode_counts
set -euo pipefail
# shellcheck source=steps/lmrescore_common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/lmrescore_common.sh"

lmrescore --only words "$@"
