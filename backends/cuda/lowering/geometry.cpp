#include "cuda/lowering/geometry.hpp"

#include <algorithm>
#include <bit>

namespace sidelight::cuda {
namespace {

constexpr int warp = 32;
/// An H100 runs 396 of the largest of these kernels at once.
constexpr int64_t enough_blocks = 384;

/// The power of two of threads that leaves each at most that many items, as far as a block goes.
int team_for(int64_t items, int64_t items_each) {
  const int64_t threads = std::min<int64_t>((items + items_each - 1) / items_each, default_block_threads);
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(threads)));
}

/// At most a warp goes across a row, unless there are too few rows for the rest of the block.
int threads_across(Matrices shape, int width) {
  const int for_few_rows = default_block_threads / team_for(shape.rows, 4);
  return std::min(team_for(shape.columns / width, 1), std::max(warp, for_few_rows));
}

}  // namespace

Matrices as_matrix(const TensorType& type) {
  return {1, type.elements() / type.shape.back(), type.shape.back()};
}

Rows divide_rows(const TensorType& type, int width) {
  const Matrices matrix = as_matrix(type);
  return {matrix.rows, matrix.columns, team_for(matrix.columns / width, width == 1 ? 8 : 3)};
}

ColumnSums::ColumnSums(Matrices shape, int width, Workspace& workspace)
    : shape_(shape),
      across_(threads_across(shape, width)),
      tiles_((shape.columns / width + across_ - 1) / across_) {
  constexpr int64_t least_rows_each = 8;
  const int64_t by_rows = shape.rows / (default_block_threads / across_ * least_rows_each);
  chunks_ = std::max<int64_t>(std::min(by_rows, enough_blocks / (shape.count * tiles_)), 1);
  finish_across_ = default_block_threads / std::min(team_for(chunks_, 4), 2 * warp);
  partial_sums_ = workspace.add_floats(2 * chunks_ * shape.count * shape.columns);
}

}  // namespace sidelight::cuda
