#!/usr/bin/env bash
# demo_test.sh TREE FOLDER
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"

rm -rf "$2"
bare sidelight demo --out "$2" --threads 1
[ -s "$2/report.html" ] || fail "the demo wrote no report"
