# shellcheck shell=bash
# Finds or installs what the cuda backend is built with. Sourced by ./run.
# shellcheck source=cmake/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

cuda_recipes=$(dirname "${BASH_SOURCE[0]}")
cudnn_frontend_version=1.23.0
cudnn_frontend_sha256=7bdae232a3071501012611fab14aae34dd16983205e56d3c1641317910fdd385
oldest_cudnn_minor=10

# Prints each folder that has a bin/nvcc, the preferred one first.
list_toolkits() {
  local folder nvcc
  nvcc=$(command -v nvcc) && nvcc=$(realpath "$nvcc")
  for folder in "${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda; do
    if [ -n "$folder" ] && [ -x "$folder/bin/nvcc" ]; then
      echo "$folder"
    fi
  done
}

# release_of TOOLKIT prints 12 for CUDA 12.8.
release_of() {
  "$1/bin/nvcc" --version | sed -n 's/.*release \([0-9]*\)\..*/\1/p'
}

# Prints the CUDA releases that will do, the preferred one first. SIDELIGHT_CUDA may name one, and a driver
# before 580 runs only CUDA 12.
usable_releases() {
  local driver
  driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | sed -n '1s/^\([0-9]*\)\..*/\1/p')
  if [[ ${SIDELIGHT_CUDA:-} == 1[23] ]]; then
    echo "$SIDELIGHT_CUDA"
  elif [ "${driver:-580}" -lt 580 ]; then
    echo 12
  else
    echo 13 12
  fi
}

# A cuDNN in /usr/include does not count: the headers beside it belong to another C library than our compiler's.
is_complete_toolkit() {
  local folder=$1 header
  for header in cublasLt.h nvrtc.h cudnn_version.h nccl.h; do
    [ -e "$folder/include/$header" ] || return 1
  done
  awk -v oldest="$oldest_cudnn_minor" '$1 == "#define" { value[$2] = $3 }
    END { exit !(value["CUDNN_MAJOR"] == 9 && value["CUDNN_MINOR"] >= oldest) }' "$folder/include/cudnn_version.h"
}

# Whether this machine has a toolkit or an NVIDIA driver. WSL keeps its driver in a folder of its own.
has_cuda() {
  [ -n "$(list_toolkits)" ] || [ -e "$(environment_prefix "$cuda_recipes/cuda13.yml")/.complete" ] ||
    [ -e /proc/driver/nvidia/version ] || [ -e /usr/lib/wsl/lib/libcuda.so.1 ]
}

# Prints the folder of a toolkit with cuDNN and NCCL, installing one if need be. Where no driver tells what the
# GPUs can run, as on a cluster's login node, a toolkit at hand is the best hint.
ensure_toolkit() {
  local folder releases hinted=''
  releases=$(usable_releases)
  while read -r folder; do
    if [[ " $releases " == *" $(release_of "$folder") "* ]]; then
      if is_complete_toolkit "$folder"; then
        echo "$folder"
        return
      fi
      hinted=${hinted:-$(release_of "$folder")}
    fi
  done < <(list_toolkits)
  ensure_environment "$cuda_recipes/cuda${hinted:-${releases%% *}}.yml"
}

# Prints the folder of cudnn-frontend's headers. NVIDIA publishes them only inside its Python wheels. All of
# those hold the same headers, so one is pinned whatever this machine's Python and processor are.
ensure_cudnn_frontend() {
  local folder=$sidelight_cache/cudnn-frontend-$cudnn_frontend_version python=python3 actual
  if [ ! -e "$folder/.complete" ]; then
    if ! "$python" -m pip --version >/dev/null 2>&1; then
      python=$(ensure_environment "$cuda_recipes/pip.yml")/bin/python || exit 1
    fi
    echo "Fetching cudnn-frontend $cudnn_frontend_version into $folder (once)" >&2
    rm -rf "$folder"
    "$python" -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
      --python-version 3.11 --platform manylinux_2_28_x86_64 --dest "$folder" \
      "nvidia-cudnn-frontend==$cudnn_frontend_version" >&2 || fail "pip could not download nvidia-cudnn-frontend"
    actual=$(cat "$folder"/*.whl | sha256sum | cut -d' ' -f1)
    [ "$actual" = "$cudnn_frontend_sha256" ] ||
      fail "the wheel in $folder has SHA-256 $actual, not $cudnn_frontend_sha256; it was not used"
    "$python" -m zipfile --extract "$folder"/*.whl "$folder" || fail "could not unpack the wheel in $folder"
    touch "$folder/.complete"
  fi
  echo "$folder/include"
}

# Prints CMake's options for the backend, one a line.
cuda_options() {
  local toolkit frontend compiler
  toolkit=$(ensure_toolkit) && frontend=$(ensure_cudnn_frontend) || return 1
  printf '%s\n' -DSIDELIGHT_CUDA=ON "-DCMAKE_CUDA_COMPILER=$toolkit/bin/nvcc" "-DCUDNN_ROOT=$toolkit" \
    "-DCUDNN_FRONTEND_INCLUDE_DIR=$frontend"
  if [ "$(release_of "$toolkit")" = 12 ]; then
    compiler=$(ensure_environment "$cuda_recipes/cuda12_compiler.yml") || return 1
    echo "-DCMAKE_CUDA_HOST_COMPILER=$compiler/bin/g++"
  fi
}
