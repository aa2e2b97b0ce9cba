#!/usr/bin/env bash
# templates_test.sh TREE
# The manual's own commands cover a new method.
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"
need_system_compiler

for kind in encoder regularizer; do
  bare sidelight plugin new $kind my-$kind
  build_plugins my-$kind
  bare sidelight plugin check my-$kind/build/my-$kind.so
  bare SIDELIGHT_PLUGINS=my-$kind/build sidelight train my-$kind/my-$kind.toml --out run-$kind --set train.epochs=1
done
