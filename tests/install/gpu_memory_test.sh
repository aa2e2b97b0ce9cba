#!/usr/bin/env bash
# gpu_memory_test.sh TREE MOCK_NVML_FOLDER
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"
need_python

# A command takes 1234 MiB of the GPU for a while, beside 500 that were in use already.
echo 500 >used
peak=$(bare LD_LIBRARY_PATH="$2" PYTHONPATH="$tree/bench" "$python" -B -c '
from commands import Commands
print(Commands("sidelight", "cuda", 1).run(["sh", "-c", "echo 1734 >used; sleep 1; echo 500 >used"])[1])')
[ "$peak" = 1234.0 ] || fail "the peak is $peak MiB"
