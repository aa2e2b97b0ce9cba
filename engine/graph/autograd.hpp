#pragma once

#include "graph/tracer.hpp"

namespace sidelight {

/// Traces the backward pass: the gradient of `scalar` with respect to each input, or an undefined tensor
/// where it does not depend on one.
Tensors differentiate(Tracer& tracer, const Tensor& scalar, const Tensors& inputs);

}  // namespace sidelight
