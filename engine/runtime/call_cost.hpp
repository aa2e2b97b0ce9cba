// The work of a call, from its shapes.
#pragma once

#include "graph/op.hpp"

namespace sidelight {

/// The shapes of y = conv2d(x, weight), for any op that computes one of the three, from one batch or several.
struct Convolution {
  explicit Convolution(const OpCall& call);

  OpPass pass;
  int64_t batches;
  Shape x;
  Shape weight;
  Shape y;
};

/// Of products alone, and by the direct formula, whatever a backend does. 0 for an op without products.
double count_flops(const OpCall& call);
/// What must be read and written at least once.
double count_bytes(const OpCall& call);
/// Both together, in multiplications and additions.
double work_of(const OpCall& call);

}  // namespace sidelight
