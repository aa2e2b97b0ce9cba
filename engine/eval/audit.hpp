#pragma once

#include "eval/features.hpp"

namespace sidelight {

/// For each side image, from 0 to 1, how much it looks like the main images: the mean of a logistic
/// regression's probability and of the main images' share among its neighbours. Both weigh the two sets
/// alike, and neither has seen the image, or any of its group.
Numbers likeness_to_main(const Encoded& main, const Encoded& side, const Compute& compute);

}  // namespace sidelight
