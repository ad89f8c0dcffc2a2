# shellcheck shell=bash
# What the download scripts share. Each builds its folder aside and renames it, so it is whole or absent.

set -euo pipefail

way_out="get it on another machine, unpack it and pass its folder as --corpus-dir"

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# need PROGRAM...
need() {
  local program
  for program; do
    command -v "$program" >/dev/null || die "$program is missing; install it and run this again"
  done
}

# fetch URL FILE
fetch() {
  need curl
  echo "Downloading $1" >&2
  curl --fail --location --silent --show-error --retry 2 --connect-timeout 20 \
    --speed-limit 100 --speed-time 60 --output "$2" "$1" || unreachable "$1"
}

# unreachable URL
unreachable() {
  die "could not download $1; check the network or proxy and run this again, or $way_out"
}

# clone OWNER/NAME COMMIT FOLDER...: those folders of a GitHub repository, into the working folder.
clone() {
  local url=https://github.com/$1.git commit=$2
  shift 2
  need git
  echo "Downloading $url" >&2
  (
    unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE # a Git hook sets these for another repository
    export GIT_TERMINAL_PROMPT=0
    git init --quiet . &&
      git remote add origin "$url" &&
      git sparse-checkout set --cone "$@" &&
      git fetch --depth 1 --filter=blob:none origin "$commit" &&
      git checkout --quiet FETCH_HEAD
  ) || unreachable "$url"
  rm -rf .git
}

# Containers ship without package lists, and only root may update the system's, so this makes private ones.
apt_with_own_lists() {
  local own=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache")
  mkdir -p lists/partial cache/archives/partial &&
    printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >apt.conf &&
    apt-get -q -c "$PWD/apt.conf" "${own[@]}" update &&
    apt-get -q "${own[@]}" "$@"
}

# unpack_debian PACKAGE...: their files, into the working folder. Returns 1 if apt cannot supply them.
unpack_debian() {
  local package
  {
    command -v apt-get >/dev/null && command -v dpkg-deb >/dev/null &&
      mkdir ../apt &&
      (cd ../apt && { apt-get -q download "$@" || apt_with_own_lists download "$@"; }) >&2
  } || return 1
  for package; do
    dpkg-deb -x ../apt/"$package"_*.deb . || die "could not unpack $package; run this again"
  done
}

# clear_killed DIR: remove what this machine's killed downloads left there.
clear_killed() {
  local left
  for left in "$1/.partial-$HOSTNAME"-*; do
    if [[ -O $left && ${left##*/} =~ ^\.partial-"$HOSTNAME"-([0-9]+)-[^-]+$ ]]; then
      kill -0 "${BASH_REMATCH[1]}" 2>/dev/null || rm -rf -- "$left"
    fi
  done
}

# download_once DIR NAME FUNCTION: unless DIR/NAME exists, run FUNCTION in an empty folder that becomes it.
download_once() {
  local target=$1/$2
  clear_killed "$1"
  if [[ -d $target ]]; then
    echo "$target is already there" >&2
    return
  fi
  mkdir -p -- "$1"
  aside=$(CDPATH='' cd -- "$1" && mktemp -d "$PWD/.partial-$HOSTNAME-$$-XXXXXXXX")
  trap 'rm -rf -- "$aside"' EXIT
  mkdir "$aside/$2"
  (
    cd "$aside/$2"
    "$3"
  )
  [[ -d $target ]] || mv -- "$aside/$2" "$1/" # another run may have finished first
  rm -rf -- "$aside"
}

# download_whole NAME FUNCTION DIR: download_once for a script that makes one folder.
download_whole() {
  [[ $# -eq 3 && $3 != -* ]] || die "usage: $0 DIR"
  download_once "$3" "$1" "$2"
}

# download_parts DIR [speech|bible]: download_once for the script's functions of those names, or for one.
download_parts() {
  local part
  [[ ($# -eq 1 || ($# -eq 2 && $2 =~ ^(speech|bible)$)) && $1 != -* ]] || die "usage: $0 DIR [speech|bible]"
  for part in speech bible; do
    if [[ ${2:-$part} == "$part" ]]; then
      download_once "$1" "$part" "$part"
    fi
  done
}
