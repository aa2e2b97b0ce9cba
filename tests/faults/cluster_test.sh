#!/usr/bin/env bash
# cluster_test.sh BIN IMAGES
# Trains on two hosts with disks of their own, with the default timeouts, and breaks them in several ways.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
bin=$1
two_hosts=$(dirname "$(realpath "$0")")/two_hosts.sh
export NAMESPACE=sidelight-$$
scratch=$(mktemp -d)
trap 'ip netns pids "$NAMESPACE-1" 2>/dev/null | xargs -r kill -KILL || true; wait; rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "failed: $*; the job said:" >&2
  cat said >&2
  exit 1
}

skip() {
  echo "skipped: $*"
  exit 77
}

train() {
  "$two_hosts" "$scratch/disk" "$bin/mpirun" "$bin/sidelight" train disk/tiny.toml --device cpu --threads 1 "$@" >said 2>&1
}

# expect STATUS WORDS COMMAND...
expect() {
  local status=0
  "${@:3}" || status=$?
  ((status != 77)) || skip "network namespaces cannot be made here: $(cat said)"
  ((status == $1)) || fail "'${*:3}' ended with status $status, not $1"
  grep -qF -- "$2" said || fail "'${*:3}' did not say '$2'"
}

steps() {
  wc -l <disk/run/metrics.jsonl
}

# Starts the run in the background as `job`, and returns once it has gone some steps further.
start_training() {
  local wanted=$(($(steps) + 5))
  train --out disk/run &
  job=$!
  until (($(steps) >= wanted)); do
    kill -0 "$job" || fail "the job ended by itself"
    sleep 0.1
  done
}

swap_disks() {
  mv disk spare && mv disk.2 disk && mv spare disk.2
}

[ -e "$bin/mpirun" ] || skip "this build has no MPI"
mkdir disk
cp -r "$2" disk/images
# An array of 600 grey images of 8 x 8, of which the sample of 256 misses the second.
{
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' "{'descr': '|u1', 'fortran_order': False, 'shape': (600, 8, 8), }"
  seq -w 10000 17679 | tr -d '\n'
} >disk/scans.npy
(cd disk && echo path,label && printf '%s,dark\n' images/dark/* && printf '%s,light\n' images/light/*) >disk/rows.csv
cat >disk/tiny.toml <<'END'
data.main.path = "scans.npy"
encoder = { plugin = "resnet", stages = [1], width = 4 }
method = { plugin = "simclr", projector = [16, 16] }
train = { epochs = 100000, batch_size = 8, checkpoint_steps = 2 }
END
cp -r disk disk.2

echo "Hosts with other data are refused."
printf X | dd of=disk.2/scans.npy bs=1 seek=$((128 + 64 + 9)) conv=notrunc status=none
expect 2 "first other content for $scratch/disk/scans.npy" train --out disk/run --stop-at 1
[ ! -e disk/run/manifest.toml ] || fail "the refused job has begun a run"
cp disk/scans.npy disk.2
sed -i '2s/,dark/,light/; $s/,light/,dark/' disk.2/rows.csv
expect 2 "first another label or group for" train --out disk/run --stop-at 1 --set data.main.path=disk/rows.csv

echo "A run that the new rank 0 cannot see does not start again."
expect 0 "can resume only with rank 0 on host-1" train --out disk/run --stop-at 2
swap_disks
expect 2 "the run is on host-2" train --out disk/run --stop-at 2
swap_disks
# shellcheck disable=SC2016
expect 2 "the run is on host-1" sh -c '"$0" train disk/tiny.toml --out disk.2/run --stop-at 2 >said 2>&1' "$bin/sidelight"

echo "A lost host fails the job."
start_training
ip netns pids "$NAMESPACE-2" | xargs kill -KILL 2>/dev/null || true
! wait "$job" || fail "the job ended with status 0"

echo "A cut link fails the job within two minutes."
start_training
ip -n "$NAMESPACE-2" link set wire down
SECONDS=0
expect 1 "has heard nothing from rank 1 on host-2" wait "$job"
echo "It took $SECONDS s."
((SECONDS < 120)) || fail "that is too long"

echo "The run resumes to the bits of an unbroken one."
last=$(($(steps) + 3))
expect 0 Resuming train --out disk/run --stop-at "$last"
expect 0 Training train --out disk/unbroken --stop-at "$last"
cmp disk/{run,unbroken}/encoder.safetensors
cmp disk/{run,unbroken}/metrics.jsonl
