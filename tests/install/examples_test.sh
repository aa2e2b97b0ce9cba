#!/usr/bin/env bash
# examples_test.sh TREE
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"
need_system_compiler

cp -rL "$tree/examples" .
build_plugins examples
bare sidelight plugin new method images_only >/dev/null
for name in simsiam swav ijepa adversary; do
  bare sidelight plugin check examples/build/$name.so
  bare SIDELIGHT_PLUGINS=examples/build sidelight train examples/$name.toml --out run-$name --set train.epochs=1 \
    --set data.main.path=images_only/images/main --set data.side.path=images_only/images/side \
    --set data.test.path=images_only/images/test
done
for name in simsiam swav ijepa; do
  tail -n 1 run-$name/metrics.jsonl | grep -E '"side_information": ?-[0-9.]*[1-9]' ||
    fail "side information did not act on $name"
done
