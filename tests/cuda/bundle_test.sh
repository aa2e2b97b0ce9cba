#!/usr/bin/env bash
# bundle_test.sh CMAKE BUILD CUDNN_FOLDER CUBLAS_FOLDER
# The bundle is small, and runs from another folder with an empty environment and none of our libraries.
set -euo pipefail
cmake=$1 build=$2 cudnn=$3 cublas=$4

fail() {
  echo "failed: $*" >&2
  exit 1
}

bare() {
  env -i PATH=/usr/bin:/bin CUDA_VISIBLE_DEVICES=-1 "$@"
}

scratch=$(mktemp -d --suffix=" with spaces")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"$cmake" -DARCHIVE="$scratch/bundle.tar.xz" -P "$build/pack_bundle.cmake" >/dev/null
(($(stat --format=%s bundle.tar.xz) < 50000000)) || fail "the bundle is over 50 MB"
"$cmake" -E tar xf bundle.tar.xz
manifest=sidelight/configs/cifar-small/side.toml

bare LD_DEBUG=libs LD_DEBUG_OUTPUT=loaded sidelight/bin/sidelight bench "$manifest" --device cpu \
  --set train.batch_size=8 --steps 1 --only-steps
sed -n 's/.*calling init: //p' loaded.* >libraries
grep -q "^$scratch/.*/libdnnl" libraries || fail "oneDNN did not come from the bundle"
if grep -v "^$scratch/" libraries | grep -Ev '/(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\.so'; then
  fail "those libraries came from outside the bundle"
fi

bare sidelight/sidelight gpu-check --device cpu "step simclr, f32"

# finds_nvidia VARIABLE...: the cuda backend opens with cuDNN from under site/, and misses only the GPU.
finds_nvidia() {
  bare "$@" LD_DEBUG=libs sidelight/sidelight check "$manifest" --device cuda >output 2>&1 || true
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
