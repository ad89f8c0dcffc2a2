#!/usr/bin/env bash
# The Mboshi field recordings of Godard et al. (2018).
# Usage: local/download_mboshi.sh DIR

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/download_common.sh"

speech() {
  clone besacier/mboshi-french-parallel-corpus 83c5b428a8251881711fa45e4ea5bb5ea6bcdc9b \
    full_corpus_newsplit/train full_corpus_newsplit/dev
}

download_whole mboshi speech "$@"
