#pragma once

#include <span>

#include "cpu/parts.hpp"
#include "cpu/product/shape.hpp"

namespace sidelight::cpu {

/// Neighbouring rows of one batch.
struct RowBlock {
  int64_t batch = 0;
  Range rows;
};

/// A convolution's input as a matrix, with a row for each output pixel. A row is that pixel's window, as
/// [kernel height, kernel width, channels].
class Windows {
 public:
  explicit Windows(const ConvShape& shape) : shape_(shape), batch_rows_(shape.out_pixels()) {}

  /// Of all batches.
  int64_t rows() const { return shape_.batches * batch_rows_; }
  int64_t columns() const { return shape_.taps() * shape_.in_channels; }
  /// Whether the map is that matrix as it stands.
  bool is_map() const { return shape_.is_pointwise(); }

  /// The first rows of a range over all batches.
  RowBlock first_of(Range range, int64_t most) const {
    const int64_t batch = range.count > 0 ? range.first / batch_rows_ : 0;
    return {batch, Range{0, batch_rows_}.from(range.first % batch_rows_, std::min(most, range.count))};
  }

  /// Columns beyond the last are zeros.
  void copy(Source map, Range rows, Range columns, void* to) const;
  /// Roughly where the rows lie in the map: one of that many parts of it.
  std::span<const std::byte> memory_of(Source map, Range rows, int64_t part, int64_t parts) const;

  /// Between one output channel's weights, which are [channels, kernel height, kernel width], and a row.
  void weights_to_row(const float* weights, Range columns, float* row) const;
  void row_to_weights(const float* row, float* weights) const;

 private:
  ConvShape shape_;
  int64_t batch_rows_;
};

/// One of that many parts of some rows of a dense matrix.
inline std::span<const std::byte> part_of_rows(Source matrix, int64_t columns, Range rows, int64_t part,
                                               int64_t parts) {
  const Range numbers = Range{rows.first * columns, matrix ? rows.count * columns : 0}.part(part, parts);
  return numbers.count == 0
             ? std::span<const std::byte>()
             : std::span((matrix + numbers.first).as<std::byte>(), numbers.count * size_of(matrix.dtype()));
}

}  // namespace sidelight::cpu
