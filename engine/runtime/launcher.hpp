#pragma once

#include "runtime/ranks.hpp"

namespace sidelight {

/// Joins the other processes that `mpirun` or `srun` started with this one. Without any, MPI is not loaded.
/// The result is never destroyed.
const Ranks& join_ranks();
/// One rank until then.
const Ranks& joined_ranks();

}  // namespace sidelight
