#pragma once

#include "eval/classifier_file.hpp"

namespace sidelight {

/// The encoder with its normalisation, from `images` [batch, channels, height, width] at the first view's
/// size to `features`; and with a classifier, which may be null, also to `probabilities`.
void write_onnx(const fs::path& file, const Experiment& experiment, const Compute& compute,
                StateStore& states, const Classifier* classifier);

}  // namespace sidelight
