#!/usr/bin/env bash
# Intents from the lattices of synthesised speech. See --help, and docs/snips.md.
set -euo pipefail
here=$(dirname -- "${BASH_SOURCE[0]}")
# shellcheck source=steps/common.sh
. "$here/../../steps/common.sh"

command -v "$PLM_PYTHON" >/dev/null || "$PLM_ROOT/local/setup.sh"
read -ra launcher <<<"$PLM_GPU_CMD env"
exec "${launcher[@]}" "$PLM_PYTHON" -P -m plm snips "$@"
