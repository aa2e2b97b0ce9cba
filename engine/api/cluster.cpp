
#include "api/cluster.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/control_groups.hpp"
#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "runtime/rank_limits.hpp"
#include "runtime/ranks.hpp"
#include "train/across_ranks.hpp"

namespace sidelight {
namespace {

long number_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::strtol(value, nullptr, 10) : 0;
}

/// In `srun -n4 --pty bash`, only task 0 has a terminal, and the others are idle. What its user types
/// inherits its variables, and so do the tasks of a further srun, but those have no terminal.
bool is_typed_into_srun() {
  const long task = number_in("SLURM_TASK_PID");
  if (std::getenv("SLURM_PTY_PORT") == nullptr || number_in("SLURM_PROCID") != 0 || task == getpid()) {
    return false;
  }
  std::error_code unknown;
  const fs::path input = fs::read_symlink(fmt::format("/proc/{}/fd/0", task), unknown);
  return unknown || input.native().starts_with("/dev/pts/");
}

/// As Open MPI, MPICH or Slurm tell it. A batch script is one process, however many tasks its job has.
long launched_processes() {
  if (const long processes = number_in("OMPI_COMM_WORLD_SIZE"); processes > 0) {
    return processes;
  }
  const long tasks = number_in(std::getenv("PMI_SIZE") != nullptr ? "PMI_SIZE" : "SLURM_STEP_NUM_TASKS");
  if (tasks > 1 && is_typed_into_srun()) {
    remark("This trains alone, in the shell of an srun of {} tasks; `srun --overlap --mpi=pmix` starts ranks",
           tasks);
    return 1;
  }
  return tasks;
}

/// Its processes cannot find each other through MPI, so each would train a whole run alone.
void refuse_torchrun() {
  const long processes = number_in("WORLD_SIZE");
  if (std::getenv("TORCHELASTIC_RUN_ID") != nullptr && processes > 1) {
    throw InputError(
        "torchrun started {} processes, which would each train alone; use the `mpirun` beside this program, "
        "or "
        "`srun --mpi=pmix`",
        processes);
  }
}

/// The cores that this rank may use, divided among the ranks that may use the same.
int share_of_allowed_cores(const Ranks& ranks) {
  cpu_set_t allowed{};
  const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const std::string own = host_name() + std::string(reinterpret_cast<const char*>(&allowed), sizeof allowed);
  int sharing = 0;
  for (int rank = 0; rank < ranks.count; ++rank) {
    sharing += ranks.broadcast(own, rank) == own ? 1 : 0;
  }
  return is_known ? CPU_COUNT(&allowed) / sharing : most_threads;
}

/// Equal on all ranks, so that what each computes for itself rounds alike.
int threads_of_each_rank(int threads, bool is_chosen, const Ranks& ranks) {
  // A launcher may leave all of a host's cores to each of its ranks.
  const int share = std::max(static_cast<int>(std::thread::hardware_concurrency()) / ranks.local_count, 1);
  const int usable = std::min(share_of_allowed_cores(ranks), cores_by_quota() / ranks.local_count);
  if (!is_chosen && number_in("OMP_NUM_THREADS") == 0) {
    threads = std::clamp(usable, 1, threads);
  }
  if (default_threads() == 1 && share > 2 && ranks.is_first()) {
    remark(
        "warning: each rank may use only one of this host's cores; give mpirun `--bind-to none`, or srun "
        "`--cpus-per-task`");
  }
  return static_cast<int>(ranks.least(std::min(threads, share)));
}

RankLimits limit_waits(Context& context, const ClusterOptions& options) {
  const auto advances = std::make_shared<std::atomic<uint64_t>>();
  // All long work keeps asking whether it should stop, which shows that it gets further.
  context.should_stop = [advances, should_stop = context.should_stop] {
    ++*advances;
    return should_stop && should_stop();
  };
  const double seconds = options.timeout_seconds;
  return {std::min(seconds, 60.0), seconds, advances, options.on_lost_rank};
}

}  // namespace

void join_cluster(Context& context, const ClusterOptions& options) {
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
  reinterpret_cast<RankLimitsEntryPoint*>(load_function(library, "sidelight_limit_ranks"))(
      limit_waits(context, options));
  const Ranks& ranks = *reinterpret_cast<RanksEntryPoint*>(load_function(library, "sidelight_ranks"))();
  if (ranks.count != processes) {
    throw InputError(
        "the launcher started {} processes, but MPI sees {}, so they would not work together; use the "
        "`mpirun` beside this program, or `srun --mpi=pmix`",
        processes, ranks.count);
  }
  context.ranks = &ranks;
  context.threads = threads_of_each_rank(context.threads, options.has_chosen_threads, ranks);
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
