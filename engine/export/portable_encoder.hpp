#pragma once

#include "train/checkpoint.hpp"

namespace sidelight {

/// What the encoder asks to be exported, so that other libraries compute its features at the run's size.
EncoderChanges portable_changes(const Experiment& experiment, const Compute& compute,
                                const StateStore& states);

}  // namespace sidelight
