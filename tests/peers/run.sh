#!/bin/sh
# run.sh SCRIPT PROGRAM
if [ -z "$SIDELIGHT_PYTHON" ]; then
  echo "skipped: needs a Python peer: set SIDELIGHT_PYTHON to a python with the packages in .ci/peer.yml"
  exit 77
fi
CUDA_VISIBLE_DEVICES=-1 exec "$SIDELIGHT_PYTHON" -B "$@"
