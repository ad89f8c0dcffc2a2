#!/usr/bin/env bash
# Run a recipe: from speech and text to a table of word error rates and a model. Finished work is skipped.
#
#   0 set-up and download   3 language models   6 decoding
#   1 data and features     4 acoustic model    7 rescoring
#   2 lexicon               5 k2 graphs         8 scoring and export
#
# Example: ./run.sh --stage 0 --recipe mboshi
# For the experiments on text alone: ./run.sh --recipe multilingual --help
# For intents from lattices: ./run.sh --recipe snips --help
set -euo pipefail
here=$(dirname -- "${BASH_SOURCE[0]}")
# These recipes have stages and options of their own.
if [[ " $* " =~ \ --recipe[=\ ](egs/)?(multilingual|snips)/?\  ]]; then
  exec "$here/egs/${BASH_REMATCH[2]}/run.sh" "$@"
fi
# shellcheck source=steps/common.sh
. "$here/steps/common.sh"
# shellcheck source=local/lock.sh
. "$here/local/lock.sh"
# shellcheck source=local/tidy_home.sh
. "$here/local/tidy_home.sh"
parse_options "$@"

if ((stage == 0)) || ! is_set_up; then
  "$PLM_ROOT/local/setup.sh"
fi

# This also checks the settings, before anything long begins.
exp_dir=$("$PLM_PYTHON" -P -m plm stage exp-dir "${recipe_options[@]}")
hold_lock "$PLM_PYTHON" "$exp_dir/.cache/run.lock" "run in $exp_dir"

steps=(download prepare_data prepare_lang train_lms train_acoustic make_graphs decode rescore score)
for ((number = stage; number <= stop_stage && number < ${#steps[@]}; number++)); do
  "$PLM_ROOT/steps/${steps[number]}.sh" "${recipe_options[@]}"
done
