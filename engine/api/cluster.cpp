
#include "api/cluster.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "runtime/ranks.hpp"

namespace sidelight {
namespace {

/// As Open MPI, MPICH or Slurm tell it. A batch script is one process, however many tasks its job has.
long launched_processes() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) {
      return std::strtol(value, nullptr, 10);
    }
  }
  return 1;
}

/// Its processes cannot find each other through MPI, so each would train a whole run alone.
void refuse_torchrun() {
  const char* processes = std::getenv("WORLD_SIZE");
  if (std::getenv("TORCHELASTIC_RUN_ID") != nullptr && processes != nullptr &&
      std::strtol(processes, nullptr, 10) > 1) {
    throw InputError(
        "torchrun started {} processes, which would each train alone; use the `mpirun` beside this program, "
        "or "
        "`srun --mpi=pmix`",
        processes);
  }
}

/// Equal on all ranks, so that what each computes for itself rounds alike.
int threads_of_each_rank(int threads, const Ranks& ranks) {
  // A launcher may leave all of a host's cores to each of its ranks.
  const int share = std::max(static_cast<int>(std::thread::hardware_concurrency()) / ranks.local_count, 1);
  if (default_threads() == 1 && share > 2 && ranks.is_first()) {
    remark(
        "warning: each rank may use only one of this host's cores; give mpirun `--bind-to none`, or srun "
        "`--cpus-per-task`");
  }
  return static_cast<int>(ranks.least(std::min(threads, share)));
}

}  // namespace

void join_cluster(Context& context) {
  const ContextScope scope(context);
  const long processes = launched_processes();
  if (processes <= 1) {
    refuse_torchrun();
    return;
  }
  const fs::path library = library_folder() / "backends" / "mpi.so";
  if (!fs::exists(library)) {
    throw InputError(
        "this is one of {} processes, but this build has no MPI; start one, build with Open MPI, or use the "
        "full archive",
        processes);
  }
  const Ranks& ranks = *reinterpret_cast<RanksEntryPoint*>(load_function(library, "sidelight_ranks"))();
  if (ranks.count != processes) {
    throw InputError(
        "the launcher started {} processes, but MPI sees {}, so they would not work together; use the "
        "`mpirun` beside this program, or `srun --mpi=pmix`",
        processes, ranks.count);
  }
  context.ranks = &ranks;
  context.threads = threads_of_each_rank(context.threads, ranks);
}

int rank_index(const Context& context) {
  return context.ranks != nullptr ? context.ranks->index : 0;
}

void leave_cluster(const Context& context) {
  if (context.ranks != nullptr) {
    context.ranks->leave();
  }
}

void abort_cluster(const Context& context, int status) {
  if (context.ranks != nullptr) {
    context.ranks->abort(status);
  }
}

}  // namespace sidelight
