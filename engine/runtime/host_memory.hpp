#pragma once

#include "base/files.hpp"

namespace sidelight {

/// The machine's memory, or less if a control group limits this process, as Slurm and containers do.
/// `root` is the folder above proc and sys.
size_t process_memory_bytes(const fs::path& root = "/");

}  // namespace sidelight
