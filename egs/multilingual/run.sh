#!/usr/bin/env bash
# One phoneme LM for many languages, and its adaptation to new ones. See --help, and docs/multilingual.md.
set -euo pipefail
here=$(dirname -- "${BASH_SOURCE[0]}")
# shellcheck source=steps/common.sh
. "$here/../../steps/common.sh"

run_study multilingual "$@"
