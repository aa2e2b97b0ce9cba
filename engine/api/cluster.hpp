// For a program that `mpirun` or `srun` may have started several times. The library calls none of this
// itself.
#pragma once

#include "base/context.hpp"

namespace sidelight {

struct ClusterOptions {
  /// How long ranks wait while none gets further. One that does not even answer gets a minute at most.
  int timeout_seconds = 600;
  /// Whether the user chose the Context's threads.
  bool has_chosen_threads = false;
  /// Gets the reason when that time is up, on another thread, and must end the process.
  std::function<void(const std::string&)> on_lost_rank;
};

/// Joins the other processes, if there are any, and gives the Context those ranks and this one's share of the
/// threads. Without others, MPI is not loaded.
void join_cluster(Context& context, const ClusterOptions& options);
/// 0 for the first, which alone reads and writes the run folder.
int rank_index(const Context& context);
/// Waits for the others. No training may follow.
void leave_cluster(const Context& context);
/// Ends every process at once, if there are others.
void abort_cluster(const Context& context, int status);

}  // namespace sidelight
