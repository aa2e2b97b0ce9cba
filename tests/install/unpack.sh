#!/usr/bin/env bash
# unpack.sh TREE CMAKE BUILD
# Packs the archive and unpacks it as TREE, so that the other tests also show that it can be moved.
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"
cmake=$2 build=$3

"$(dirname "$cmake")/cpack" --config "$build/CPackConfig.cmake" -B "$scratch"
size=$(stat --format=%s sidelight.tar.xz)
echo "The archive has $size bytes."
((size < 50000000)) || fail "the archive is over 50 MB"
"$cmake" -E tar xf sidelight.tar.xz
rm -rf "$tree"
mkdir -p "$(dirname "$tree")"
mv sidelight "$tree"
