# shellcheck shell=bash
# For tests of the installed tree, which is their first argument. They work in an empty folder outside the checkout.
set -euo pipefail
tree=$1
scratch=$(mktemp -d --suffix=" with spaces")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "failed: $*" >&2
  exit 1
}

skip() {
  echo "skipped: $*"
  exit 77
}

# With nothing but the tree and the system's own programs.
bare() {
  env -i PATH="$tree/bin:/usr/local/bin:/usr/bin:/bin" CUDA_VISIBLE_DEVICES=-1 "$@"
}

need_system_compiler() {
  bare sh -c 'command -v cmake && command -v make && command -v c++' >/dev/null ||
    skip "needs the system's own cmake, make and C++ compiler"
}

# build_plugins FOLDER [CMAKE OPTION]...
build_plugins() {
  bare cmake -S "$1" -B "$1/build" -DCMAKE_PREFIX_PATH="$tree" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror" "${@:2}"
  bare cmake --build "$1/build"
}
