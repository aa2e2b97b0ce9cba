// Two sums down each column of a matrix, in two kernels.
#pragma once

#include "common/elementwise.hpp"
#include "cuda/kernels/floats.hpp"
#include "cuda/kernels/reduce.hpp"

namespace sidelight::cuda {

/// A stack of row-major matrices.
struct Matrices {
  int64_t count;
  int64_t rows;
  int64_t columns;
};

/// An element of the stack.
struct Cell {
  int64_t at;
  int64_t matrix;
  int64_t row;
  int64_t column;
};

template <int Width>
struct alignas(Width == 1 ? 4 : 16) ColumnTerms {
  Lanes<Width> first;
  Lanes<Width> second;

  SIDELIGHT_DEVICE ColumnTerms operator+(const ColumnTerms& other) const {
    return {each_lane(common::Add{}, first, other.first), each_lane(common::Add{}, second, other.second)};
  }
};

/// The first half: a block is `across` threads wide, and its row of the grid says which chunk of the rows it
/// sums. `Terms` has a `width`, and gives the ColumnTerms of a Cell.
template <typename Terms>
struct SumColumns {
  static constexpr int width = Terms::width;
  using Shared = Slots<ColumnTerms<width>>;

  Terms terms;
  Matrices shape;
  int across;
  int64_t chunks;
  /// [chunk][first or second][matrix][column]
  float* partial_sums;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    const Team team{default_block_threads / across, across, thread.index / across};
    const int64_t tiles = thread.columns / shape.count;
    const int64_t matrix = thread.column / tiles;
    const int64_t column = (thread.column % tiles * across + thread.index % across) * width;
    const bool is_inside = column < shape.columns;

    ColumnTerms<width> sums{};
    const int64_t end = is_inside ? shape.rows : 0;
    SIDELIGHT_UNROLL_TWICE
    for (int64_t row = int64_t{thread.row} * team.size + team.place; row < end; row += chunks * team.size) {
      sums = sums + terms(Cell{(matrix * shape.rows + row) * shape.columns + column, matrix, row, column});
    }
    sums = reduce(shared, thread, team, sums);
    if (is_inside && team.place == 0) {
      const int64_t all_columns = shape.count * shape.columns;
      const int64_t at = 2 * all_columns * thread.row + matrix * shape.columns + column;
      Floats{partial_sums}.store(at, sums.first);
      Floats{partial_sums}.store(at + all_columns, sums.second);
    }
  }
};

/// The second half: adds up the chunks, and calls `finish(column, first, second)`.
template <typename Finish>
struct FinishColumns {
  using Shared = Slots<TwoSums<double>>;

  Finish finish;
  /// Of all matrices together.
  int64_t columns;
  int across;
  int64_t chunks;
  const float* partial_sums;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    const Team team{default_block_threads / across, across, thread.index / across};
    const int64_t column = int64_t{thread.column} * across + thread.index % across;
    TwoSums<double> sums{};
    for (int64_t chunk = team.place; column < columns && chunk < chunks; chunk += team.size) {
      sums.first += partial_sums[2 * chunk * columns + column];
      sums.second += partial_sums[(2 * chunk + 1) * columns + column];
    }
    sums = reduce(shared, thread, team, sums);
    if (column < columns && team.place == 0) {
      finish(column, sums.first, sums.second);
    }
  }
};

/// Between ranks, the sums of a column travel as two doubles.
struct ExportSums {
  /// Optional. The sums are of x - centre and its square, and become those of x and its square.
  Floats centre;
  double rows;
  double* sums;

  SIDELIGHT_DEVICE void operator()(int64_t column, double first, double second) const {
    const double shift = centre.exists() ? centre[column] : 0;
    sums[2 * column] = first + rows * shift;
    sums[2 * column + 1] = second + shift * (2 * first + rows * shift);
  }
};

template <typename Finish>
struct ImportSums {
  Finish finish;
  int64_t columns;
  const double* sums;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    if (const int64_t column = place_in_grid(thread); column < columns) {
      finish(column, sums[2 * column], sums[2 * column + 1]);
    }
  }
};

template <int Width>
struct Elements {
  static constexpr int width = Width;
  Floats x;

  SIDELIGHT_DEVICE ColumnTerms<Width> operator()(Cell cell) const { return {x.load<Width>(cell.at), {}}; }
};

struct StoreSums {
  Floats first;
  /// Optional.
  Floats second;

  SIDELIGHT_DEVICE void operator()(int64_t column, double first_sum, double second_sum) const {
    first.set(column, static_cast<float>(first_sum));
    if (second.exists()) {
      second.set(column, static_cast<float>(second_sum));
    }
  }
};

SIDELIGHT_KERNEL(SumColumns<Elements<1>>)
SIDELIGHT_KERNEL(SumColumns<Elements<wide>>)
SIDELIGHT_KERNEL(FinishColumns<ExportSums>)
SIDELIGHT_KERNEL(FinishColumns<StoreSums>)

}  // namespace sidelight::cuda
