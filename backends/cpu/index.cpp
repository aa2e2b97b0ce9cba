#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "cpu/kernels.hpp"
#include "cpu/strided_loop.hpp"

namespace sidelight::cpu {
namespace {

void check_indices(const int64_t* indices, int64_t count, int64_t axis_size) {
  for (int64_t at = 0; at < count; ++at) {
    if (indices[at] < 0 || indices[at] >= axis_size) {
      throw Error("the index {} is outside an axis of size {}", indices[at], axis_size);
    }
  }
}

/// Pairs each element of the picked tensor with the element of the whole one that its index names.
class IndexedLoop {
 public:
  using Loop = StridedLoop<3>;

  IndexedLoop(const OpCall& call, const Shape& picked, const Shape& whole, Loop::Threads threads)
      : index_count_(call.inputs[1].elements()),
        axis_size_(whole[call.integer("axis")]),
        axis_stride_(strides_of(whole)[call.integer("axis")]),
        loop_(picked,
              {strides_of(picked), broadcast_strides(call.inputs[1].shape, picked),
               strides_without(whole, call.integer("axis"))},
              threads) {}

  template <typename Visit>
  void for_each_pair(const int64_t* indices, const Visit& visit) const {
    check_indices(indices, index_count_, axis_size_);
    const Loop::Offsets steps = loop_.steps();
    loop_.for_each_run([&](const Loop::Offsets& offsets, int64_t length) {
      for (int64_t at = 0; at < length; ++at) {
        const int64_t index = indices[offsets[1] + at * steps[1]];
        visit(offsets[0] + at, offsets[2] + at * steps[2] + index * axis_stride_);
      }
    });
  }

 private:
  static Integers strides_without(const Shape& shape, int64_t axis) {
    Integers strides = strides_of(shape);
    strides[axis] = 0;
    return strides;
  }

  int64_t index_count_;
  int64_t axis_size_;
  int64_t axis_stride_;
  Loop loop_;
};

/// Indices that pick whole rows: [matrices, picked rows, length] out of [matrices, rows, length].
struct RowIndexing {
  int64_t matrices;
  int64_t picked_rows;
  int64_t rows;
  int64_t length;
  int64_t index_count;

  RowIndexing(const OpCall& call, const Shape& whole) : index_count(call.inputs[1].elements()) {
    const int64_t axis = call.integer("axis");
    matrices = element_count({whole.begin(), whole.begin() + axis});
    picked_rows = call.inputs[1].shape[axis];
    rows = whole[axis];
    length = element_count({whole.begin() + axis + 1, whole.end()});
  }

  /// Whether each matrix has its own list of rows, or all share one.
  bool describes(const OpCall& call) const {
    const Shape& indices = call.inputs[1].shape;
    const int64_t lists = element_count({indices.begin(), indices.begin() + call.integer("axis")});
    return length > 1 && index_count == lists * picked_rows && (lists == 1 || lists == matrices);
  }

  /// Where a picked row starts in the whole tensor. Picked rows are numbered through all matrices.
  int64_t offset_of(const int64_t* indices, int64_t picked) const {
    return (picked / picked_rows * rows + indices[picked % index_count]) * length;
  }
};

Kernel gather_rows(const RowIndexing& indexing, size_t element_bytes) {
  const size_t row_bytes = indexing.length * element_bytes;
  const Split picked_rows(indexing.matrices * indexing.picked_rows, indexing.length);
  return {[=](const Arguments& arguments) {
    const auto* indices = arguments.input<int64_t>(1);
    check_indices(indices, indexing.index_count, indexing.rows);
    picked_rows.for_each([&](int64_t picked) {
      std::copy_n(arguments.input<std::byte>(0) + indexing.offset_of(indices, picked) * element_bytes,
                  row_bytes, arguments.output<std::byte>(0) + picked * row_bytes);
    });
  }};
}

/// A matrix belongs to one thread, because its indices may repeat.
Kernel scatter_add_rows(const RowIndexing& indexing) {
  const int64_t matrix_size = indexing.rows * indexing.length;
  const Split matrices(indexing.matrices, matrix_size + indexing.picked_rows * indexing.length);
  return {[=](const Arguments& arguments) {
    const auto* indices = arguments.input<int64_t>(1);
    check_indices(indices, indexing.index_count, indexing.rows);
    matrices.for_each([&](int64_t matrix) {
      std::fill_n(arguments.output(0) + matrix * matrix_size, matrix_size, 0.0F);
      const int64_t first = matrix * indexing.picked_rows;
      for (int64_t picked = first; picked < first + indexing.picked_rows; ++picked) {
        const float* from = arguments.input(0) + picked * indexing.length;
        float* to = arguments.output(0) + indexing.offset_of(indices, picked);
        std::transform(from, from + indexing.length, to, to, std::plus<>());
      }
    });
  }};
}

Kernel gather(const OpCall& call) {
  if (const RowIndexing indexing(call, call.inputs[0].shape); indexing.describes(call)) {
    return gather_rows(indexing, size_of(call.inputs[0].dtype));
  }
  const IndexedLoop loop(call, call.outputs[0].shape, call.inputs[0].shape, IndexedLoop::Loop::Threads::all);
  return visit_dtype(call.inputs[0].dtype, [&]<typename T>(T /*zero*/) {
    return Kernel{[loop](const Arguments& arguments) {
      const T* from = arguments.input<T>(0);
      T* to = arguments.output<T>(0);
      loop.for_each_pair(arguments.input<int64_t>(1),
                         [=](int64_t picked, int64_t whole) { to[picked] = from[whole]; });
    }};
  });
}

Kernel scatter_add(const OpCall& call) {
  if (const RowIndexing indexing(call, call.outputs[0].shape); indexing.describes(call)) {
    return scatter_add_rows(indexing);
  }
  // One thread, because indices may repeat.
  const IndexedLoop loop(call, call.inputs[0].shape, call.outputs[0].shape, IndexedLoop::Loop::Threads::one);
  return {[loop, elements = call.outputs[0].elements()](const Arguments& arguments) {
    const float* from = arguments.input(0);
    float* to = arguments.output(0);
    std::fill_n(to, elements, 0.0F);
    loop.for_each_pair(arguments.input<int64_t>(1),
                       [=](int64_t picked, int64_t whole) { to[whole] += from[picked]; });
  }};
}

}  // namespace

void add_index_kernels(KernelTable& kernels) {
  kernels["gather"] = gather;
  kernels["scatter_add"] = scatter_add;
}

}  // namespace sidelight::cpu
