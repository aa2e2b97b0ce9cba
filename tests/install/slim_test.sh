#!/usr/bin/env bash
# slim_test.sh TREE
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"
need_python

"$python" "$(dirname "${BASH_SOURCE[0]}")/made_up_sets.py" data
train=(sidelight train "$tree/configs/cifar-small/baseline.toml" --out run --set train.steps=2)
refuses "no MPI" bare SIDELIGHT_DATA=data OMPI_COMM_WORLD_SIZE=2 "${train[@]}"
bare SIDELIGHT_DATA=data "${train[@]}"
bare SIDELIGHT_DATA=data sidelight export run --out encoder.safetensors
refuses "the slim archive leaves out" bare SIDELIGHT_DATA=data sidelight export run --out encoder.onnx
printf '%0128dDICM' 0 >scan.dcm
refuses "use the full archive" bare sidelight data inspect scan.dcm
printf 'GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;' >dot.gif
bare sidelight data inspect dot.gif

# HDF5 starts and answers without the S3 client that a stand-in replaces.
printf '\211HDF\r\n\032\n%0300d' 0 >damaged.h5
refuses "damaged.h5" bare sidelight data inspect damaged.h5
