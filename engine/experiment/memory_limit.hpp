#pragma once

#include "manifest/settings.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// `train.memory_limit` in bytes, or SIZE_MAX for "auto".
size_t read_memory_limit(Settings& settings);

/// This rank's share of the host's memory, within the process's limits, and less what the program takes.
size_t host_memory_of_rank(const Ranks& ranks);

/// What that limit comes to on this rank's device.
size_t memory_for_a_step(const Backend& backend, size_t limit);

}  // namespace sidelight
