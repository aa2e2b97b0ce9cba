#!/usr/bin/env bash
# unpack_slim.sh TREE CMAKE BUILD
# As unpack.sh. Full compression takes a minute, so it is `./run bundle` that checks the size.
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"
cmake=$2 build=$3

"$cmake" -DBUILD="$build" -DOUT="$scratch" -DQUICK=ON -P "$(dirname "${BASH_SOURCE[0]}")/../../cmake/package/slim_archive.cmake"
rm -rf "$tree"
mkdir -p "$(dirname "$tree")"
tar xf sidelight-slim.tar.xz -C "$(dirname "$tree")"
