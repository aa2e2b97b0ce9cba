#!/usr/bin/env bash
# bundle_test.sh TREE CUDNN_FOLDER CUBLAS_FOLDER
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/../install/outside.sh"
cudnn=$2 cublas=$3
manifest=$tree/configs/cifar-small/side.toml

# finds_nvidia VARIABLE...: the cuda backend opens with cuDNN from under site/, and misses only the GPU.
finds_nvidia() {
  bare "$@" LD_DEBUG=libs "$tree/sidelight" check "$manifest" --device cuda >output 2>&1 || true
  grep -q "calling init: $scratch/site/.*/libcudnn" output && grep "no usable GPU" output
}

mkdir -p site/nvidia/cudnn site/nvidia/cu13
ln -s "$cudnn" site/nvidia/cudnn/lib
ln -s "$cublas" site/nvidia/cu13/lib
finds_nvidia LD_LIBRARY_PATH="$scratch/site/nvidia/cudnn/lib:$scratch/site/nvidia/cu13/lib" ||
  fail "NVIDIA's libraries were not found on LD_LIBRARY_PATH"
if python=$("${SIDELIGHT_PYTHON:-python3}" -c 'import sys; print(sys.executable)'); then
  finds_nvidia SIDELIGHT_PYTHON="$python" PYTHONPATH="$scratch/site" ||
    fail "NVIDIA's libraries were not found among Python's packages"
fi
