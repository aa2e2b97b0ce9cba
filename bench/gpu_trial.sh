#!/bin/sh
# gpu_trial.sh STAGE FOLDER runs one of the four stages of docs/reference/gpu-trial.md, and writes FOLDER/stage-STAGE.json.
python=${SIDELIGHT_PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
  echo "error: $python is not Python 3.10 or later; name one in SIDELIGHT_PYTHON" >&2
  exit 2
fi
export PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
exec "$python" "$(dirname "$(readlink -f "$0")")/gpu_trial.py" "$@"
