#pragma once

#include "train/step_graph.hpp"

namespace sidelight {

/// Noise around a level of each image's and channel's own, within `pixel_range`.
HostTensor random_images(const TensorType& type, Random& random);
/// The largest value of such images, as `augment` sees it.
double pixel_range(ImageShape shape);

/// What a training step takes, made up: it needs no data.
class SyntheticBatches {
 public:
  explicit SyntheticBatches(const Experiment& experiment);

  /// Gives every state of the step its starting value.
  void initialise(const Graph& step, DType real, StateStore& states) const;
  /// Uploads the images, which are always the same, and the draws, labels and random numbers of that batch.
  void feed(int64_t batch, Executor& executor) const;

 private:
  const Experiment& experiment_;
  /// By the name of their input.
  NamedTensors images_;
};

}  // namespace sidelight
