#include <cmath>

#include "base/error.hpp"
#include "cpu/kernels.hpp"
#include "cpu/strided_loop.hpp"

namespace sidelight::cpu {
namespace {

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
    for (int64_t at = 0; at < index_count_; ++at) {
      if (indices[at] < 0 || indices[at] >= axis_size_) {
        throw Error("the index {} is outside an axis of size {}", indices[at], axis_size_);
      }
    }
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

Kernel gather(const OpCall& call) {
  const IndexedLoop loop(call, call.outputs[0].shape, call.inputs[0].shape, IndexedLoop::Loop::Threads::all);
  return {[loop](const Arguments& arguments) {
    const float* from = arguments.input(0);
    float* to = arguments.output(0);
    loop.for_each_pair(arguments.input<int64_t>(1),
                       [=](int64_t picked, int64_t whole) { to[picked] = from[whole]; });
  }};
}

Kernel scatter_add(const OpCall& call) {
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

/// Leaves the columns of the row's k largest values in `best`, largest first. NaN counts as largest.
void select_largest(const float* row, int64_t columns, int64_t k, int64_t* best) {
  const auto key = [row](int64_t column) { return std::isnan(row[column]) ? HUGE_VALF : row[column]; };
  const auto ranks_before = [&](int64_t a, int64_t b) {
    return key(a) > key(b) || (key(a) == key(b) && a < b);
  };
  for (int64_t column = 0; column < k; ++column) {
    best[column] = column;
  }
  // The top of the heap is the worst of the k kept so far.
  std::make_heap(best, best + k, ranks_before);
  float threshold = key(best[0]);
  for (int64_t column = k; column < columns; ++column) {
    if (key(column) > threshold) {
      std::pop_heap(best, best + k, ranks_before);
      best[k - 1] = column;
      std::push_heap(best, best + k, ranks_before);
      threshold = key(best[0]);
    }
  }
  std::sort_heap(best, best + k, ranks_before);
}

Kernel top_k(const OpCall& call) {
  const int64_t columns = call.inputs[0].shape.back();
  const int64_t k = call.integer("k");
  const Split rows(call.inputs[0].elements() / columns, columns);
  return {[=](const Arguments& arguments) {
    rows.for_each([&](int64_t row) {
      const float* values = arguments.input(0) + row * columns;
      int64_t* best = arguments.output<int64_t>(1) + row * k;
      select_largest(values, columns, k, best);
      std::transform(best, best + k, arguments.output(0) + row * k,
                     [=](int64_t column) { return values[column]; });
    });
  }};
}

}  // namespace

void add_index_kernels(KernelTable& kernels) {
  kernels["gather"] = gather;
  kernels["scatter_add"] = scatter_add;
  kernels["top_k"] = top_k;
}

}  // namespace sidelight::cpu
