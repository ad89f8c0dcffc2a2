# shellcheck shell=bash
# What the lmrescore scripts share: turning Kaldi-style arguments into those of `plm sweep`.

# shellcheck source=steps/common.sh
. "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

# lmrescore [OPTION...] OLD_LM LM DATA IN_DIR OUT_DIR
lmrescore() {
  local options=() cutoffs launcher
  while [[ ${1:-} == -?* ]]; do
    case $1 in
      -h | --help)
        sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
        cat <<'END'

<old-lm> is the first pass's ARPA file or count store; give - for lattices that keep LM scores apart.
<data> holds the references in a file named text.

Options:
  --nj N              files to rescore at once (default 1)
  --words FILE        words.txt (default: in <in-decode-dir>, or in a graph directory beside it)
  --lm-weights X,X    default: 7 to 17 for Kaldi's lattices, else 0.2 to 2.4
  --penalties X,X     default: 0,0.5,1 for Kaldi's lattices, else -2 to 2
  Any other option of `plm sweep --help`.
END
        exit 0
        ;;
      --old-exact | --*=*) options+=("$1"); shift ;;
      *)
        (($# > 1)) || die "$1 needs a value; see --help"
        if [[ $1 == --cutoffs ]]; then
          read -ra cutoffs <<<"${2//,/ }"
          options+=("$1" "${cutoffs[@]}")
        else
          options+=("${1//_/-}=$2")
        fi
        shift 2
        ;;
    esac
  done
  (($# == 5)) || die "expected <old-lm> <lm> <data> <in-decode-dir> <out-decode-dir>; see --help"
  [[ $1 == - ]] || options+=("--old-lm=$1")
  need_set_up
  read -ra launcher <<<"$PLM_CPU_CMD env"
  options+=("--lm=$2" "--text=$3/text" "--out=$5")
  exec "${launcher[@]}" "$PLM_PYTHON" -P -m plm sweep "${options[@]}" -- "$4"
}
