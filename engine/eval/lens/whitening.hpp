#pragma once

#include "eval/lens/patch_encoder.hpp"
#include "lens/lens.hpp"

namespace sidelight {

/// A lens without a finder for each of those lists of rows. Each image is read once, in the `order`, which
/// has them all.
std::vector<Lens> fit_whitenings(PatchEncoder& encoder, const std::string& set, const Integers& order,
                                 const std::vector<Integers>& side_rows, const Compute& compute);

}  // namespace sidelight
