#!/usr/bin/env bash
# page_test.sh TREE PAGE FILE...
# Runs the `sh` blocks of a page of the manual in one shell, after which each FILE must exist. A `toml` block is
# saved under the name that the page gives it.
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"

awk '
  match($0, /Save this as `[^`]+`/) { name = substr($0, RSTART + 14, RLENGTH - 15) }
  /^```/ && kind { if (kind == "toml") print "END"; kind = ""; next }
  kind { print }
  /^```sh$/ { kind = "sh" }
  /^```toml$/ && name { kind = "toml"; print "cat > " name " <<\\END"; name = "" }
' "$tree/docs/$2" >commands.sh
if grep -q cmake commands.sh; then
  need_system_compiler
fi
# The demo finds its runs finished, and only reports on them again.
if [ -n "${FINISHED_DEMO:-}" ]; then
  mkdir demo
  ln -s "$FINISHED_DEMO/images" demo/images
  cp -r "$FINISHED_DEMO/baseline" "$FINISHED_DEMO/side" demo
fi
bare bash -ex commands.sh
for file in "${@:3}"; do
  [ -s "$file" ] || fail "the commands of $2 did not write $file"
done
