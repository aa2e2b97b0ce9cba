#pragma once

#include "cpu/product/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// The weight gradient of several batches, by an algorithm that takes only one: their maps are first copied
/// together.
Kernel joined_weight_gradient(const ConvShape& shape, Kernel (*for_one_batch)(const ConvShape&));

}  // namespace sidelight::cpu
