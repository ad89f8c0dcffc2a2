#!/usr/bin/env bash
# Swahili news sentences read aloud, into DIR/speech, and the New Testament, into DIR/bible.
# Usage: local/download_swahili_news.sh DIR [speech|bible]

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/download_common.sh"

bible_url=https://raw.githubusercontent.com/christos-c/bible-corpus/master/bibles/Swahili-NT.xml

speech() {
  clone CateGitau/Swahili-Speech 3f51a8d096f68e3df8ad80a8145cca6f41e21800 data
}

bible() {
  fetch "$bible_url" Swahili-NT.xml
  grep -q '</cesDoc>' Swahili-NT.xml || unreachable "$bible_url"
}

download_parts "$@"
