#!/usr/bin/env bash
# install.sh ENVIRONMENT BUILD COMMAND_THAT_PACKS_THE_WHEEL...
# The virtual environment sees the peer's packages, so that nothing is downloaded.
set -euo pipefail
environment=$1 build=$2
shift 2
rm -rf "$environment"
if [ -z "${SIDELIGHT_PYTHON:-}" ] || [ $# = 0 ]; then
  echo "skipped: run \`./run wheel\` once, and set SIDELIGHT_PYTHON to a python with the packages in .ci/peer.yml"
  exit 77
fi
"$@"
"$SIDELIGHT_PYTHON" -m venv --system-site-packages --without-pip "$environment"
"$environment/bin/python" -m pip install --quiet --no-index "$build"/sidelight-*.whl
