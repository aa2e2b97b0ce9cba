#pragma once

#include "experiment/compute.hpp"
#include "experiment/experiment.hpp"
#include "runtime/executor.hpp"

namespace sidelight {

/// Float32 numbers, a row a sample.
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> values;

  std::span<float> row(int64_t index) { return std::span(values).subspan(index * columns, columns); }
  std::span<const float> row(int64_t index) const {
    return std::span(values).subspan(index * columns, columns);
  }

  /// The rows from `first` on, cut or padded with zeros to `count`.
  HostTensor to_tensor(DType real, int64_t first, int64_t count) const;
  HostTensor to_tensor(DType real) const { return to_tensor(real, 0, rows); }
};

/// Scales each row to length 1.
Matrix unit_rows(Matrix matrix);

/// The frozen encoder on whole, unaugmented images at the size of the first view.
Plan plan_features(const Experiment& experiment, const Compute& compute);

/// The features of each image that is in `reader.readable_part()` afterwards, from an executor of
/// plan_features.
Matrix extract_features(Executor& encoder, UnreadableImages& reader, int threads);

}  // namespace sidelight
