#pragma once

#include "host/settings.hpp"

namespace sidelight {

/// `train.memory_limit` in bytes, or SIZE_MAX for "auto".
size_t read_memory_limit(Settings& settings);

}  // namespace sidelight
