#include "train/run_host.hpp"

#include <algorithm>
#include <fstream>
#include <iterator>

#include "base/context.hpp"
#include "base/run_marks.hpp"
#include "train/across_ranks.hpp"

namespace sidelight {
namespace {

fs::path host_note(const RunFolder& run) {
  return run.folder / "kept-on-host.txt";
}

int64_t logged_steps(const RunFolder& run) {
  std::ifstream log(run.metrics());
  return std::count(std::istreambuf_iterator<char>(log), {}, '\n');
}

}  // namespace

void need_run_on_first_rank(const Ranks& ranks, const RunFolder& run) {
  const std::string first_host = ranks.broadcast(host_name());
  const bool has_begun = ranks.any(ranks.is_first() && holds_run(run.folder));
  const int64_t steps = ranks.count > 1 && ranks.local_index == 0 ? logged_steps(run) : 0;
  const int64_t first_steps = std::stoll(ranks.broadcast(std::to_string(steps)));

  std::string keeper;
  if (steps > first_steps) {
    keeper = host_name();
  } else if (!has_begun) {
    std::getline(std::ifstream(host_note(run)), keeper);
    // Then the run has been removed on purpose.
    if (keeper == first_host) {
      keeper.clear();
    }
  }
  const auto witness = static_cast<int>(ranks.least(keeper.empty() ? ranks.count : ranks.index));
  if (witness < ranks.count) {
    throw InputError(
        "the hosts do not share {0}, and the run is on {1}; rank 0, on {2}, would start it {3}. Copy the "
        "folder from {1} to {2}, or make {1} the first host. To start anew, choose another --out",
        run.folder.string(), ranks.broadcast(keeper, witness), first_host,
        has_begun ? "from an earlier step" : "from step 0");
  }
}

void note_where_run_is(const Ranks& ranks, const RunFolder& run, const std::string& first_host) {
  if (ranks.local_index != 0) {
    return;
  }
  // This also makes NFS forget that the folder was absent a moment ago.
  std::error_code read_only;
  fs::create_directories(run.folder, read_only);
  if (!holds_run(run.folder)) {
    remark("warning: {} cannot see the run in {}, so it can resume only with rank 0 on {}", host_name(),
           run.folder.string(), first_host);
    std::ofstream(host_note(run)) << first_host << '\n';
  }
}

}  // namespace sidelight
