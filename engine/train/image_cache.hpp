#pragma once

#include <optional>

#include "experiment/compute.hpp"
#include "experiment/experiment.hpp"

namespace sidelight {

/// `train.cache_mib` in bytes, or less if the sets would not fit in memory beside the step. Without the
/// step's size, it may have to plan one.
size_t image_cache_bytes(const Experiment& experiment, const Compute& compute,
                         std::optional<size_t> step_bytes = {});

}  // namespace sidelight
