#pragma once

#include "base/files.hpp"

namespace sidelight {

/// The machine's memory, or less if a control group limits this process, as Slurm and containers do.
/// `root` is the folder above proc and sys.
size_t process_memory_bytes(const fs::path& root = "/");

/// What `ulimit -v` leaves beside the libraries and that many threads. SIZE_MAX without such a limit.
size_t address_space_bytes(int threads);

}  // namespace sidelight
