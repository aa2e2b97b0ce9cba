#include "eval/preparation.hpp"

#include <cmath>

namespace sidelight {

Preparation::Preparation(const Matrix& sample, bool is_unit, bool is_standardised)
    : is_unit_(is_unit), mean_(sample.columns), scale_(sample.columns, 1) {
  if (is_standardised && is_unit) {
    measure(unit_rows(sample));
  } else if (is_standardised) {
    measure(sample);
  }
}

Matrix Preparation::operator()(Matrix matrix) const {
  if (is_unit_) {
    matrix = unit_rows(std::move(matrix));
  }
  for (int64_t index = 0; index < matrix.rows; ++index) {
    const std::span<float> row = matrix.row(index);
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = static_cast<float>((row[column] - mean_[column]) * scale_[column]);
    }
  }
  return matrix;
}

LinearHead Preparation::fold_into(LinearHead head) const {
  head.is_unit = is_unit_;
  head.centre = mean_;
  for (size_t at = 0; at < head.weight.size(); ++at) {
    head.weight[at] *= scale_[at % scale_.size()];
  }
  return head;
}

void Preparation::measure(const Matrix& sample) {
  const auto rows = static_cast<double>(sample.rows);
  for (int64_t index = 0; index < sample.rows; ++index) {
    for (size_t column = 0; column < mean_.size(); ++column) {
      mean_[column] += sample.row(index)[column] / rows;
    }
  }
  Numbers variance(sample.columns);
  for (int64_t index = 0; index < sample.rows; ++index) {
    for (size_t column = 0; column < mean_.size(); ++column) {
      const double centred = sample.row(index)[column] - mean_[column];
      variance[column] += centred * centred / (rows - 1);
    }
  }
  for (size_t column = 0; column < scale_.size(); ++column) {
    // A feature that is constant in the sample can teach the head nothing.
    scale_[column] = variance[column] > 0 ? 1 / (std::sqrt(variance[column]) + 1e-6) : 0;
  }
}

}  // namespace sidelight
