#pragma once

#include "base/random.hpp"
#include "graph/host_tensor.hpp"

namespace sidelight {

/// Seeded inputs that are valid for the call: positive where they must be, with the statistics that belong to
/// its x, and so on. Indices are valid for `large`, of which it is the miniature.
std::vector<HostTensor> valid_inputs(const OpCall& call, const OpCall& large);

/// Draws for such images that use every kind of augmentation.
HostTensor varied_draws(const TensorType& images, Random& random);

}  // namespace sidelight
