#!/usr/bin/env bash
# The Czech dialogue of the game Fish Fillets NG, into DIR/speech, and the New Testament, into DIR/bible.
# Usage: local/download_czech.sh DIR [speech|bible]

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/download_common.sh"

packages=(fillets-ng-data fillets-ng-data-cs)
bibles=https://raw.githubusercontent.com/Beblia/Holy-Bible-XML-Format/e74a44fa88e7fa9752cd7857f292cda17c7a0425

speech() {
  unpack_debian "${packages[@]}" ||
    die "apt cannot supply Debian's ${packages[*]} here; unpack both into one folder," \
      "and pass its usr/share/games/fillets-ng as --corpus-dir"
}

bible() {
  fetch "$bibles/Czech1922Bible.xml" Czech1922Bible.xml
  grep -q '</bible>' Czech1922Bible.xml || unreachable "$bibles/Czech1922Bible.xml"
}

download_parts "$@"
