#!/usr/bin/env bash
# ranks_test.sh TREE IMAGES
# shellcheck source=tests/install/outside.sh
source "$(dirname "${BASH_SOURCE[0]}")/outside.sh"

cp -r "$2" images
cat >tiny.toml <<'END'
data.main.path = "images"
encoder = { plugin = "resnet", stages = [1], width = 4 }
method = { plugin = "simclr", projector = [16, 16] }
train.batch_size = 4
END
[ -e "$tree/lib/sidelight/backends/mpi.so" ] || skip "this build has no MPI"
bare HOME="$scratch" LD_DEBUG=libs LD_DEBUG_OUTPUT=loaded mpirun --allow-run-as-root --oversubscribe --bind-to none \
  --mca pml ob1 --mca btl self,sm -n 2 sidelight train tiny.toml --out run --stop-at 1 2>&1 | tee said
grep -qF "2 ranks" said || fail "the ranks did not join"
if sed -n 's/.*calling init: //p' loaded.* | grep -E '/lib(mpi|prrte|pmix)\.so' | grep -vF "$tree/"; then
  fail "those libraries came from outside the tree"
fi
