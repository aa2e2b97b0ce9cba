#pragma once

#include "experiment/experiment.hpp"

namespace sidelight {

/// Of what is known of every training image without decoding it: its file's size, its place in that file, and
/// its label if the method uses one. Names and times are left out, so that a set can be moved or copied.
uint64_t listing_fingerprint(const Experiment& experiment, int threads);

}  // namespace sidelight
