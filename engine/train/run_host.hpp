// Where hosts do not share the run folder, the run is on that of rank 0, and the next job may have another.
#pragma once

#include "runtime/ranks.hpp"
#include "train/run_folder.hpp"

namespace sidelight {

/// Refuses to start again, or to go back, if another host has more of the run than the first rank sees. Every
/// rank must call it.
void need_run_on_first_rank(const Ranks& ranks, const RunFolder& run);

/// For the other ranks, once the first has written the folder. A host that cannot see it warns, and keeps a
/// note of where the run is.
void note_where_run_is(const Ranks& ranks, const RunFolder& run, const std::string& first_host);

}  // namespace sidelight
