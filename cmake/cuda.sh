# shellcheck shell=bash
# Finds or installs what the cuda backend is built with. Sourced by ./run.
# shellcheck source=cmake/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

cuda_recipes=$(dirname "${BASH_SOURCE[0]}")
cudnn_frontend_version=1.23.0
cudnn_frontend_sha256=7bdae232a3071501012611fab14aae34dd16983205e56d3c1641317910fdd385
oldest_cudnn_minor=19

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

# A cuDNN in /usr/include does not count: the headers beside it belong to another C library than our compiler's.
is_complete_toolkit() {
  local folder=$1 header
  for header in cublasLt.h nvrtc.h cudnn_version.h nccl.h; do
    [ -e "$folder/include/$header" ] || return 1
  done
  [[ $("$folder/bin/nvcc" --version) == *"release 13."* ]] &&
    awk -v oldest="$oldest_cudnn_minor" '$1 == "#define" { value[$2] = $3 }
      END { exit !(value["CUDNN_MAJOR"] == 9 && value["CUDNN_MINOR"] >= oldest) }' "$folder/include/cudnn_version.h"
}

# Whether this machine has a toolkit or an NVIDIA driver. WSL keeps its driver in a folder of its own.
has_cuda() {
  [ -n "$(list_toolkits)" ] || [ -e "$(environment_prefix "$cuda_recipes/cuda.yml")/.complete" ] ||
    [ -e /proc/driver/nvidia/version ] || [ -e /usr/lib/wsl/lib/libcuda.so.1 ]
}

# Prints the folder of a CUDA 13 toolkit with cuDNN and NCCL, installing one if need be.
ensure_toolkit() {
  local folder
  while read -r folder; do
    if is_complete_toolkit "$folder"; then
      echo "$folder"
      return
    fi
  done < <(list_toolkits)
  ensure_environment "$cuda_recipes/cuda.yml"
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
  local toolkit frontend
  toolkit=$(ensure_toolkit) && frontend=$(ensure_cudnn_frontend) || return 1
  printf '%s\n' -DSIDELIGHT_CUDA=ON "-DCMAKE_CUDA_COMPILER=$toolkit/bin/nvcc" "-DCUDNN_ROOT=$toolkit" \
    "-DCUDNN_FRONTEND_INCLUDE_DIR=$frontend"
}
