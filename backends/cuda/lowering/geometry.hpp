// How reductions are divided among threads. It depends on shapes alone, so results repeat on any GPU.
#pragma once

#include "cuda/kernels/columns.hpp"
#include "cuda/kernels/rows.hpp"
#include "cuda/lowering/lowering.hpp"

namespace sidelight::cuda {

/// All axes but the last become the rows.
Matrices as_matrix(const TensorType& type);

Rows divide_rows(const TensorType& type, int width = 1);
inline int64_t threads_for(const Rows& rows) {
  return rows.count * rows.team_size;
}

/// A launch of SumColumns and one of FinishColumns, planned.
class ColumnSums {
 public:
  ColumnSums(Matrices shape, int width, Workspace& workspace);

  /// The terms must have the width that was planned.
  template <typename Terms, typename Finish>
  void operator()(const Stream& stream, const Arguments& arguments, const Terms& terms,
                  const Finish& finish) const {
    float* partial_sums = partial_sums_.in(arguments);
    const int64_t columns = shape_.count * shape_.columns;
    stream.launch(SumColumns<Terms>{terms, shape_, across_, chunks_, partial_sums},
                  {shape_.count * tiles_, chunks_});
    stream.launch(FinishColumns<Finish>{finish, columns, finish_across_, chunks_, partial_sums},
                  {(columns + finish_across_ - 1) / finish_across_});
  }

 private:
  Matrices shape_;
  int across_;
  int64_t tiles_;
  int64_t chunks_;
  int finish_across_;
  Workspace::Part partial_sums_;
};

}  // namespace sidelight::cuda
