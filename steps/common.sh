# shellcheck shell=bash
# What run.sh and every step share: their options, and starting a stage.

# shellcheck source=path.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/../path.sh"
# shellcheck source=cmd.sh
. "$PLM_ROOT/cmd.sh"

die() {
  echo "${0##*/}: $*" >&2
  exit 2
}

usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  cat <<'END'

Options:
  --stage N             start at stage N (default 0)
  --stop-stage N        stop after stage N (default 8)
  --nj N                cores to use (default: all)
  --recipe NAME         a folder under egs/, or your own folder or settings file (default demo_spanish)
  --corpus-dir DIR      a speech corpus already on disk, in place of the download
  --bible FILE          a Bible already on disk, in place of the download
  --acoustic-model DIR  any trained acoustic model, or its name on the hub, in place of training one
  --allow-code          let that model run if it is TorchScript, whose source you must trust
  --exp-dir DIR         where everything is written (default exp/<recipe>)
  --set KEY=VALUE       change one setting, such as --set first_pass.order=2; may be repeated
END
}

# Sets stage and stop_stage, and recipe_options to the rest, which `plm stage` takes.
parse_options() {
  stage=0 stop_stage=8 recipe_options=(--recipe demo_spanish)
  local name value
  while (($#)); do
    name=${1%%=*}
    name=${name//_/-}
    case $name in
      -h | --help) usage; exit 0 ;;
      --allow-code) recipe_options+=("$1"); shift; continue ;;
      --stage | --stop-stage | --nj | --recipe | --corpus-dir | --bible | --acoustic-model | --exp-dir | --set) ;;
      *) die "unknown option '$1'; see --help" ;;
    esac
    if [[ $1 == *=* ]]; then
      value=${1#*=}
      shift
    else
      (($# > 1)) || die "$name needs a value; see --help"
      value=$2
      shift 2
    fi
    case $name in
      --stage | --stop-stage | --nj) [[ $value =~ ^(0|[1-9][0-9]{0,3})$ ]] || die "$name takes a whole number, not '$value'" ;;
    esac
    case $name in
      --stage) stage=$value ;;
      --stop-stage) stop_stage=$value ;;
      *) recipe_options+=("$name=$value") ;;
    esac
  done
  ((stage <= 8)) || die "--stage $stage: the last stage is 8"
  ((stage <= stop_stage)) || die "--stage $stage comes after --stop-stage $stop_stage"
}

# An install that was stopped leaves an interpreter, and local/setup.sh's mark beside it.
is_set_up() { command -v "$PLM_PYTHON" >/dev/null && [[ ! -e ${PLM_PYTHON%/bin/*}/unfinished ]]; }

need_set_up() { is_set_up || die "$PLM_PYTHON is missing or half installed; run $PLM_ROOT/local/setup.sh first"; }

# run_stage NUMBER NAME LAUNCHER [OPTION...]: become that stage, if it is among those asked for.
run_stage() {
  local number=$1 name=$2 launcher
  read -ra launcher <<<"$3 env"
  parse_options "${@:4}"
  ((stage <= number && number <= stop_stage)) || exit 0
  need_set_up
  exec "${launcher[@]}" "$PLM_PYTHON" -P -m plm stage "$name" "${recipe_options[@]}"
}

# run_study COMMAND [OPTION...]: become a recipe that has stages and options of its own.
run_study() {
  local launcher
  read -ra launcher <<<"$PLM_GPU_CMD env"
  is_set_up || "$PLM_ROOT/local/setup.sh"
  exec "${launcher[@]}" "$PLM_PYTHON" -P -m plm "$@"
}
