#include "launch.hpp"

#include <catch2/catch_test_macros.hpp>

namespace sidelight::testing {

fs::path mpirun() {
  fs::path launcher = fs::path(SIDELIGHT_PROGRAM).parent_path() / "mpirun";
  if (!fs::exists(launcher)) {
    SKIP("this build has no MPI");
  }
  return launcher;
}

Words on_ranks(int ranks, const Words& arguments, const fs::path& program) {
  // Shared memory only, so that no network is probed.
  Words words{"--allow-run-as-root",
              "--oversubscribe",
              "--mca",
              "pml",
              "ob1",
              "--mca",
              "btl",
              "self,sm",
              "-n",
              std::to_string(ranks),
              program};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

Outcome run_on_ranks(int ranks, const Words& arguments) {
  return ranks == 1 ? sidelight(arguments) : Process(mpirun(), on_ranks(ranks, arguments)).wait();
}

std::string succeed_on_ranks(int ranks, const Words& arguments) {
  const Outcome outcome = run_on_ranks(ranks, arguments);
  INFO(outcome.output);
  REQUIRE(outcome.status == 0);
  return outcome.output;
}

}  // namespace sidelight::testing
