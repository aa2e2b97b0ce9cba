#!/usr/bin/env bash
# trial_faults_test.sh TREE
# The script, beside programs that misbehave.
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"
need_python
"$python" -m venv --without-pip without-pytorch
python=$scratch/without-pytorch/bin/python

mkdir -p mock/bin mock/share/sidelight data temporary
cp -r "$tree/share/sidelight/bench" mock/share/sidelight
program_does() {
  printf '#!/bin/sh\n%s\n' "$1" >mock/bin/sidelight
  chmod +x mock/bin/sidelight
}
# trial STAGE FOLDER [VARIABLE]...
trial() {
  bare SIDELIGHT_PYTHON="$python" SIDELIGHT_DATA=data SIDELIGHT_DEVICE=cpu SIDELIGHT_TRIAL_SECONDS=6 \
    TMPDIR="$scratch/temporary" "${@:3}" mock/share/sidelight/bench/gpu_trial.sh "$1" "$2"
}

# It hangs with a lock held, and gpu-check does so after one check of two.
# shellcheck disable=SC2016
program_does 'trap "" TERM; echo "the last words"
[ "$1 $2" = "gpu-check --json" ] &&
  echo "{\"hardware\": \"mock\", \"planned\": 2, \"checks\": [{\"name\": \"first\", \"status\": \"ok\"}]}" >"$3"
exec flock --shared hanging sleep 100'
for stage in 1 2 3 4; do
  trial $stage hung >/dev/null && touch passed &
done
wait
[ ! -e passed ] || fail "a stage passed though its program hung"
for stage in 1 2 3 4; do
  holds hung/stage-$stage.json 'status == "failed" and parts[0]["status"] == "timed out" and seconds < 30'
done
holds hung/stage-1.json '"the last words" in parts[0]["output"] and summary["ok"] == summary["not_run"] == 1'
holds hung/stage-2.json 'parts[1]["status"] == "timed out"'
flock --wait 10 hanging true || fail "a hung program was left running"
[ -z "$(ls -A temporary)" ] || fail "temporary files were left"

program_does 'echo "a planted fault"; exit 1'
refuses "a planted fault" trial 2 failed SIDELIGHT_TRIAL_SECONDS=100
holds failed/stage-2.json 'all("a planted fault" in part[f"{row}: profile"]["output"] for row in summary["rows"])'
holds failed/stage-2.json 'summary["pytorch"] is None and part["PyTorch"]["status"] == "not run"'

cp failed/stage-2.json earlier.json
refuses "stage-2.json exists" trial 2 failed
cmp failed/stage-2.json earlier.json
refuses "invalid choice" trial 5 out
refuses "it can be cuda or cpu" trial 1 out SIDELIGHT_DEVICE=tpu
refuses "SIDELIGHT_TRIAL_SECONDS is '600'" trial 1 out SIDELIGHT_TRIAL_SECONDS=600
refuses "SIDELIGHT_DATA is 'absent'" trial 3 out SIDELIGHT_DATA=absent
refuses "cannot write" trial 1 earlier.json
refuses "is not Python" trial 1 out SIDELIGHT_PYTHON=absent
