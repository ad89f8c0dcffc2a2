#!/usr/bin/env bash
# The demo's Spanish telephone prompts and Bible: Debian's packages, or without apt the publishers' files.
# Usage: local/download_demo_spanish.sh DIR

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/download_common.sh"

packages=(asterisk-core-sounds-es asterisk-core-sounds-es-wav sword-text-sparv)
prompts_url=https://downloads.asterisk.org/pub/telephony/sounds/releases/asterisk-core-sounds-es-wav-1.6.1.tar.gz
bible_url=https://ebible.org/sword/zip/spaRV1909eb.zip

# Containers ship without package lists, and only root may update the system's, so this makes private ones.
apt_download_with_own_lists() {
  local own=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache")
  mkdir -p lists/partial cache/archives/partial &&
    printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >apt.conf &&
    apt-get -q -c "$PWD/apt.conf" "${own[@]}" update &&
    apt-get -q "${own[@]}" download "${packages[@]}"
}

apt_download() {
  command -v apt-get >/dev/null && command -v dpkg-deb >/dev/null &&
    mkdir ../apt &&
    (cd ../apt && { apt-get -q download "${packages[@]}" || apt_download_with_own_lists; }) >&2
}

demo() {
  local package
  if apt_download; then
    for package in "${packages[@]}"; do
      dpkg-deb -x ../apt/"$package"_*.deb .
    done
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

[[ $# -eq 1 && $1 != -* ]] || die "usage: $0 DIR"
download_once "$1" demo_spanish demo
