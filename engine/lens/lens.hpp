// The side lens. It whitens an encoder's patches by those of side images, and pools them by how unlike the
// side they are.
#pragma once

#include "lens/levels.hpp"
#include "runtime/state_store.hpp"

namespace sidelight {

/// The fitted numbers, by the names of their states. Empty for no lens.
using Lens = NamedTensors;

/// The states that whiten one part: the features, which are part 0, or a level.
std::string whitening_mean_state(size_t part);
std::string whitening_matrix_state(size_t part);

/// The finder's two layers, for patches of that many numbers.
std::vector<StateDeclaration> finder_parameters(int64_t patch_width);

// These read the lens from the states.

/// [batch, patches]: how strongly each patch says that its image is no side image.
Tensor trace_finder(Tracer& tracer, const Levels& levels);

struct LensTrace {
  LensTrace(Tracer& tracer, const Levels& levels, bool has_finder);

  /// [batch, patches]: what it pools by, on the scale of the surprise, so that images can be compared.
  Tensor heat() const;
  /// [batch, 1]: the mean surprise of the most surprising tenth of each image's patches.
  Tensor unlike_side() const;
  /// [batch, patches]: each patch's part in the product of `features` with that direction.
  Tensor evidence(const Numbers& direction) const;

  /// [batch, patches, 1], with a sum of 1 in each image: what it pools by.
  const Tensor& weights() const { return weights_; }
  /// [batch, patches, the levels' widths]: pooled by weights(), these are the last columns of `features`.
  Tensor patches() const;

  /// [batch, width]: the whitened features and then each pooled level, each of length 1.
  Tensor features;

 private:
  Tensors whitened_;
  /// [batch, patches]: how unlike the side images' patches each is. Those have a mean of under 1.
  Tensor surprise_;
  /// The same with the finder's say, standardised in each image.
  Tensor scores_;
  Tensor weights_;
};

void install_lens(const Lens& lens, StateStore& states, DType real);

}  // namespace sidelight
