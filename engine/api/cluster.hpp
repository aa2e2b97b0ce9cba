// For a program that `mpirun` or `srun` may have started several times. The library calls none of this
// itself.
#pragma once

#include "base/context.hpp"

namespace sidelight {

/// Joins the other processes, if there are any, and gives the Context those ranks and this one's share of the
/// threads. Without others, MPI is not loaded.
void join_cluster(Context& context);
/// 0 for the first, which alone reads and writes the run folder.
int rank_index(const Context& context);
/// Waits for the others. No training may follow.
void leave_cluster(const Context& context);
/// Ends every process at once, if there are others.
void abort_cluster(const Context& context, int status);

}  // namespace sidelight
