// Copies that lay a matrix out for the panel product.
#pragma once

#include "cpu/product/panel.hpp"

namespace sidelight::cpu {

struct MatrixCopy {
  Source from;
  /// These three count numbers of `from`.
  int64_t stride;
  int64_t rows;
  int64_t columns;
  Word* to;
  int64_t to_stride;
};

/// Each row becomes a step. For bf16 two rows do, and a last odd one is paired with zeros.
void copy_rows_to_steps(const MatrixCopy& copy, DType operands);
/// Each row becomes a column. The numbers keep their type, so bf16 needs an even number of columns.
void copy_columns_to_steps(const MatrixCopy& copy);

}  // namespace sidelight::cpu
