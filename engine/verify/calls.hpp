// Calls in words.
#pragma once

#include "graph/types.hpp"

namespace sidelight {

/// Such as "bf16[2,3]".
std::string describe_type(const TensorType& type);
/// Such as "conv2d f32[2,8,8,3] f32[4,3,3,3] -> f32[2,8,8,4] padding=1". Long lists are cut, and attributes
/// at their defaults left out.
std::string describe_call(const OpCall& call);

}  // namespace sidelight
