#pragma once

#include "program.hpp"

namespace sidelight::testing {

/// Skips the test if this build has no MPI.
fs::path mpirun();
/// What follows `mpirun` to give the program those arguments on that many ranks of this host.
Words on_ranks(int ranks, const Words& arguments, const fs::path& program = SIDELIGHT_PROGRAM);

Outcome run_on_ranks(int ranks, const Words& arguments);
/// Fails the test, with the output, unless the status is 0. One rank runs without MPI.
std::string succeed_on_ranks(int ranks, const Words& arguments);

}  // namespace sidelight::testing
