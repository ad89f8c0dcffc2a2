#!/usr/bin/env bash
# The Griko field recordings of Zanon Boito et al. (2018).
# Usage: local/download_griko.sh DIR

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/download_common.sh"

speech() {
  clone antonisa/griko-italian-parallel-corpus 6afc7a82ac7d92751031c33ed935372be72f38e1 \
    all/wavs all/transcriptions
}

download_whole griko speech "$@"
