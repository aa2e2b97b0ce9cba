#include "cuda/lowering/mapping.hpp"

#include <algorithm>

namespace sidelight::cuda {

View dense_view(const TensorType& type) {
  return {type.dtype, strides_of(type.shape)};
}

View broadcast_view(const TensorType& type, const Shape& shape) {
  View view = dense_view(type);
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    view.strides[axis] = type.shape[axis] == 1 ? 0 : view.strides[axis];
  }
  view.strides.insert(view.strides.begin(), shape.size() - type.shape.size(), 0);
  return view;
}

View permuted(const View& view, const Integers& order) {
  View result = view;
  std::ranges::transform(order, result.strides.begin(), [&](int64_t axis) { return view.strides[axis]; });
  return result;
}

Walk walk_over(const Shape& shape, const std::array<View, Walk::tensors>& views) {
  Walk walk{.positions = element_count(shape), .rank = 0};
  std::ranges::transform(views, walk.starts.begin(), &View::start);
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) {
      continue;
    }
    Walk::Axis next{.size = shape[axis]};
    std::ranges::transform(views, next.strides.begin(),
                           [&](const View& view) { return view.strides.empty() ? 0 : view.strides[axis]; });
    Walk::Axis& last = walk.axes[std::max(walk.rank - 1, 0)];
    const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * last.size; };
    if (walk.rank > 0 && std::ranges::equal(next.strides, last.strides, continues)) {
      last.size *= next.size;
    } else {
      walk.axes.at(walk.rank++) = next;
    }
  }
  walk.rank = std::max(walk.rank, 1);
  return walk;
}

Mapping::Mapping(const Shape& shape, Formula formula, const View& output, const View& a, const View& b)
    : walk_(walk_over(shape, {output, a, b})),
      formula_(formula),
      is_bf16_{output.dtype == DType::bf16, a.dtype == DType::bf16, b.dtype == DType::bf16} {}

/// Each tensor must have its lanes next to each other and aligned, unless it is an input that repeats.
bool Mapping::is_wide() const {
  const auto allows_it = [&](int tensor) {
    const int64_t fastest = walk_.axes[0].strides[tensor];
    const auto is_aligned = [&](const Walk::Axis& axis) { return axis.strides[tensor] % wide == 0; };
    return fastest == 0 || (fastest == 1 && walk_.starts[tensor] % wide == 0 &&
                            std::all_of(walk_.axes.begin() + 1, walk_.axes.end(), is_aligned));
  };
  return walk_.axes[0].size % wide == 0 && allows_it(0) && allows_it(1) && allows_it(2);
}

void Mapping::operator()(const Stream& stream, void* output, const void* a, const void* b) const {
  const Floats result{output, is_bf16_[0]};
  const Floats first{const_cast<void*>(a), is_bf16_[1]};
  const Floats second{const_cast<void*>(b), is_bf16_[2]};
  if (is_wide()) {
    stream.launch_threads(Map<wide>{walk_, formula_, result, first, second}, walk_.positions / wide);
  } else {
    stream.launch_threads(Map<1>{walk_, formula_, result, first, second}, walk_.positions);
  }
}

Kernel as_kernel(Gpu& gpu, const Mapping& mapping) {
  return {[&gpu, mapping](const Arguments& arguments) {
    const auto input = [&](size_t index) {
      return index < arguments.inputs.size() ? arguments.inputs[index] : nullptr;
    };
    mapping(gpu.stream, arguments.outputs[0], input(0), input(1));
  }};
}

}  // namespace sidelight::cuda
