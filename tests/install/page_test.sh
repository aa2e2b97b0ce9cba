#!/usr/bin/env bash
# page_test.sh TREE PAGE FILE...
# Runs the commands of a page of the manual, after which each FILE must exist.
tests=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=tests/install/outside.sh
source "$tests/outside.sh"

need_system_compiler
awk -f "$tests/page_script.awk" "$tree/docs/$2" >commands.sh
bare bash -ex commands.sh
for file in "${@:3}"; do
  [ -s "$file" ] || fail "the commands of $2 did not write $file"
done
