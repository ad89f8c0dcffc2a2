#!/usr/bin/env bash
# corpus: SNIPS as Huang and Chen (2020) give it, with their recogniser's 1-best and lattices.
# espeak: Debian's espeak-ng and the libraries that this system lacks, unpacked without root.
# Usage: local/download_snips.sh DIR [corpus] [espeak]

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/download_common.sh"

corpus() {
  clone MiuLab/Lattice-ELMo 202e369c0d41ff4e62353073478d25fec4b18cca data/snips_tts{,_asr,_lattice}
}

espeak() {
  local package
  {
    command -v apt-get >/dev/null && command -v dpkg-deb >/dev/null && mkdir ../apt &&
      (cd ../apt && apt_with_own_lists -y -o Debug::NoLocking=1 --download-only --no-install-recommends \
        --reinstall install espeak-ng) >&2
  } || die "apt cannot supply espeak-ng here; install it (dnf, brew, or from source) and put it on the PATH"
  for package in ../apt/cache/archives/*.deb; do
    dpkg-deb -x "$package" . || die "could not unpack ${package##*/}; run this again"
  done
  cat >espeak-ng <<'END'
#!/usr/bin/env bash
here=$(dirname -- "${BASH_SOURCE[0]}")
for folder in "$here"/{usr/,}lib/*-linux-*{,/pulseaudio}; do
  [[ ! -d $folder ]] || export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  [[ ! -d $folder/espeak-ng-data ]] || export ESPEAK_DATA_PATH=$folder
done
exec "$here/usr/bin/espeak-ng" "$@"
END
  chmod +x espeak-ng
}

[[ $# -ge 1 && $1 != -* ]] || die "usage: $0 DIR [corpus] [espeak]"
parts=("${@:2}")
for part in "${parts[@]:-corpus}"; do
  [[ $part == corpus || $part == espeak ]] || die "there is no part '$part'; the choices are corpus and espeak"
  download_once "$1" "$part" "$part"
done
