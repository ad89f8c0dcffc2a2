# shellcheck shell=bash
# Importing Lhotse makes an empty ~/.lhotse/tools. Source this file to remove that on exit, if it is new.
[[ -e ${HOME:-}/.lhotse ]] || trap 'rmdir "${HOME:-}/.lhotse/tools" "${HOME:-}/.lhotse" 2>/dev/null || true' EXIT
