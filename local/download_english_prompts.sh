#!/usr/bin/env bash
# English telephone prompts and a Bible from Debian, for checking English models.
# Usage: local/download_english_prompts.sh DIR

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/download_common.sh"

prompts() {
  unpack_debian asterisk-core-sounds-en asterisk-core-sounds-en-wav sword-text-web ||
    die "apt cannot supply the packages here; run this on Debian or Ubuntu"
}

download_whole english_prompts prompts "$@"
