#include "runtime/launcher.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/shared_library.hpp"

namespace sidelight {
namespace {

const Ranks* joined = &one_rank();

/// As Open MPI, MPICH or Slurm tell it. A batch script is one process, however many tasks its job has.
long launched_processes() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) {
      return std::strtol(value, nullptr, 10);
    }
  }
  return 1;
}

}  // namespace

const Ranks& join_ranks() {
  const long processes = launched_processes();
  if (processes <= 1) {
    return one_rank();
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
  joined = &ranks;
  return ranks;
}

const Ranks& joined_ranks() {
  return *joined;
}

}  // namespace sidelight
