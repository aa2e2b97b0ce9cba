#pragma once

#include "eval/lens/lens.hpp"
#include "eval/lens/patch_encoder.hpp"

namespace sidelight {

/// A lens without a finder for each of those lists of side rows, which are sorted. Each image is read once.
std::vector<Lens> fit_whitenings(PatchEncoder& encoder, const std::vector<Integers>& side_rows,
                                 const Compute& compute);

}  // namespace sidelight
