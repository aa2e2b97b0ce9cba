#pragma once

#include "eval/lens/patch_encoder.hpp"
#include "lens/lens.hpp"

namespace sidelight {

/// Adds a finder to a lens that has its whitening. It learns from one fact: some patch of a main image shows
/// a finding, and no patch of a side image does.
void train_finder(Lens& lens, PatchEncoder& encoder, const Integers& main_rows, const Integers& side_rows,
                  uint64_t seed, const Compute& compute);

}  // namespace sidelight
