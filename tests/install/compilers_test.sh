#!/usr/bin/env bash
# compilers_test.sh TREE
# The first compiler that SIDELIGHT_COMPILERS lists builds an encoder, and the second a method, for one run.
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"
IFS=: read -r first second <<<"${SIDELIGHT_COMPILERS:-}"
[ -n "$second" ] || skip "set SIDELIGHT_COMPILERS to two compilers, such as /usr/bin/clang++:/usr/bin/g++"
need_system_compiler

bare sidelight plugin new encoder one
bare sidelight plugin new method other
build_plugins one -DCMAKE_CXX_COMPILER="$first"
build_plugins other -DCMAKE_CXX_COMPILER="$second"
train() {
  bare SIDELIGHT_PLUGINS=one/build:other/build sidelight train one/one.toml --set method.plugin=other "$@"
}
train --out run --set train.epochs=1

# The refusal is an exception in each of the three.
if train --out refused --set 'encoder.widths=[0]' 2>error; then
  fail "a width of 0 was accepted"
fi
grep 'encoder.widths must' error
