#!/usr/bin/env bash
# WordNet and the fortunes from Debian, as a text of ordinary English.
# Usage: tests/bench/decoders/download_texts.sh DIR

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../../local/download_common.sh"

texts() {
  unpack_debian wordnet-base fortunes fortunes-min ||
    die "apt cannot supply the packages here; run this on Debian or Ubuntu"
}

download_whole english_texts texts "$@"
