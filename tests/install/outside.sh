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

# Sets `python` to an interpreter that works in an empty environment.
need_python() {
  python=$("${SIDELIGHT_PYTHON:-python3}" -c 'import sys; assert sys.version_info >= (3, 10); print(sys.executable)') ||
    skip "needs Python 3.10 or later"
}

# holds FILE EXPRESSION, which is Python's, about the JSON file's fields and its `part`s by name.
holds() {
  "$python" -c '
import json, sys
fields = json.load(open(sys.argv[1]))
sys.exit(not eval(sys.argv[2], {**fields, "part": {part["name"]: part for part in fields["parts"]}}))' "$@" ||
    fail "in $1 it is not true that $2: $(cat "$1")"
}

# refuses WORDS COMMAND...: the command fails, and says those words.
refuses() {
  if "${@:2}" >refusal 2>&1 || ! grep -F -- "$1" refusal; then
    fail "'${*:2}' was not refused with '$1': $(cat refusal)"
  fi
}

# build_plugins FOLDER [CMAKE OPTION]...
build_plugins() {
  bare cmake -S "$1" -B "$1/build" -DCMAKE_PREFIX_PATH="$tree" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror" "${@:2}"
  bare cmake --build "$1/build"
}
