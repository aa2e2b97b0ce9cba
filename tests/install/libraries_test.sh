#!/usr/bin/env bash
# libraries_test.sh TREE
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"

bare LD_DEBUG=libs LD_DEBUG_OUTPUT=loaded sidelight bench "$tree/configs/cifar-small/side.toml" --device cpu \
  --set train.batch_size=8 --steps 1 --only-steps
sed -n 's/.*calling init: //p' loaded.* >libraries
grep -F "$tree/" libraries | grep libdnnl || fail "oneDNN did not come from the tree"
if grep -vF "$tree/" libraries | grep -Ev '/(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\.so'; then
  fail "those libraries came from outside the tree"
fi
bare "$tree/sidelight" gpu-check --device cpu "step simclr, f32"
bare sidelight --version | grep -E '^Sidelight [0-9.]+, plugin ABI 1$'
