#!/usr/bin/env bash
# Run this folder's recipe. It takes the options of the top-level run.sh.
here=$(dirname -- "${BASH_SOURCE[0]}")
exec "$here/../../run.sh" --recipe "$here/settings.toml" "$@"
