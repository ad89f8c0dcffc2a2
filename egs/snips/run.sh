#!/usr/bin/env bash
# Intents from the lattices of synthesised speech. See --help, and docs/snips.md.
set -euo pipefail
here=$(dirname -- "${BASH_SOURCE[0]}")
# shellcheck source=steps/common.sh
. "$here/../../steps/common.sh"

run_study snips "$@"
