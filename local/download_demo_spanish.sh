#!/usr/bin/env bash
# The demo's Spanish telephone prompts and Bible: Debian's packages, or without apt the publishers' files.
# Usage: local/download_demo_spanish.sh DIR

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/download_common.sh"

packages=(asterisk-core-sounds-es asterisk-core-sounds-es-wav sword-text-sparv)
prompts_url=https://downloads.asterisk.org/pub/telephony/sounds/releases/asterisk-core-sounds-es-wav-1.6.1.tar.gz
bible_url=https://ebible.org/sword/zip/spaRV1909eb.zip

demo() {
  if unpack_debian "${packages[@]}"; then
    return
  fi
  echo "apt cannot supply the packages here; trying the publishers" >&2
  need tar python3
  fetch "$prompts_url" ../prompts.tar.gz
  fetch "$bible_url" ../bible.zip
  mkdir prompts
  tar -xzf ../prompts.tar.gz -C prompts || unreachable "$prompts_url"
  python3 -m zipfile -e ../bible.zip bible 2>/dev/null || unreachable "$bible_url"
}

download_whole demo_spanish demo "$@"
