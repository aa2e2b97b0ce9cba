#!/usr/bin/env bash
# trial_test.sh TREE
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"
need_python

"$python" "$(dirname "${BASH_SOURCE[0]}")/made_up_sets.py" whole
cut() {
  bare SIDELIGHT_DATA="$1" "$python" -B "$tree/bench/cut_data.py" "${@:2}"
}
cut whole data --megabytes 1
refuses "is not an empty folder" cut whole data
refuses "cannot read" cut absent other
truncate --size=-1 whole/cifar-100-binary/train.bin
refuses "train.bin is cut short" cut whole other
[ ! -e other ] || fail "a cut that failed left a folder"

# The recipe's ten epochs of these few images end long before the limit.
bare SIDELIGHT_PYTHON="$python" SIDELIGHT_DATA=data SIDELIGHT_DEVICE=cpu SIDELIGHT_TRIAL_SECONDS=500 \
  "$tree/bench/gpu_trial.sh" 3 out
[ "$(ls -A out)" = stage-3.json ] || fail "the folder holds $(ls -A out)"
holds out/stage-3.json 'status == "ok" and summary["same_bits"]'
holds out/stage-3.json 'summary["images"] == {"main": 200, "u_train": 200, "u_test": 60, "side": 100}'
holds out/stage-3.json '[len(found["seeds"]) for found in summary["linear_c_to_u"].values()] == [3, 3, 3]'
holds out/stage-3.json '0 < (run := part["kill and resume"]["result"])["resumed_from_step"] < run["steps"]'
