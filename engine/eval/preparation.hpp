#pragma once

#include "eval/linear_head.hpp"

namespace sidelight {

/// What features go through before a linear head is fitted on them.
class Preparation {
 public:
  /// `is_unit` scales each row to length 1. `is_standardised` then gives each column of the sample a mean of
  /// 0 and a deviation of 1.
  Preparation(const Matrix& sample, bool is_unit, bool is_standardised);

  Matrix operator()(Matrix matrix) const;
  /// A head for prepared features as one for the encoder's.
  LinearHead fold_into(LinearHead head) const;

 private:
  void measure(const Matrix& sample);

  bool is_unit_;
  Numbers mean_;
  Numbers scale_;
};

}  // namespace sidelight
