#!/bin/sh
# run.sh ENVIRONMENT TEST_FILE
if [ ! -d "$1" ]; then
  echo "skipped: the wheel is not installed"
  exit 77
fi
CUDA_VISIBLE_DEVICES=-1 PATH="$1/bin:$PATH" exec "$1/bin/python" -B -m pytest -q -p no:cacheprovider "$2"
