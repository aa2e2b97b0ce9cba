// A tensor is a handle to a value in the graph that is being traced.
#pragma once

#include <sidelight/value.hpp>

namespace sl {

/// Cheap to copy. It has a shape but no readable numbers, and is valid only in the trace that made it.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(sl_tensor handle) : handle_(handle) {}

  bool defined() const { return handle_.graph.table != nullptr; }

  const sl_tensor& handle() const {
    if (!defined()) {
      throw Error("a tensor was used before anything was assigned to it");
    }
    return handle_;
  }

  Shape shape() const {
    sl_value shape;
    detail::check(handle().graph.table->shape(handle_, &shape));
    return detail::from_c(shape).as<Integers>();
  }

  int64_t rank() const { return static_cast<int64_t>(shape().size()); }

  /// Counts a negative axis from the end, and refuses one that the tensor lacks.
  int64_t resolve_axis(int64_t axis) const {
    const int64_t axes = rank();
    if (axis < -axes || axis >= axes) {
      throw Error("axis " + std::to_string(axis) + " was asked of a tensor with " + std::to_string(axes) +
                  " axes");
    }
    return axis < 0 ? axis + axes : axis;
  }

  int64_t size(int64_t axis) const { return shape()[resolve_axis(axis)]; }

  int64_t elements() const {
    int64_t count = 1;
    for (const int64_t size : shape()) {
      count *= size;
    }
    return count;
  }

  /// A step is traced once and replayed, so a number read now would be frozen into every later step.
  /// Use Step::log to see a value, and tensor arithmetic to act on it.
  double item() const = delete;

 private:
  sl_tensor handle_{};
};

using Tensors = std::vector<Tensor>;

namespace detail {

inline Tensors from_c(sl_tensors tensors) {
  return {tensors.items, tensors.items + tensors.count};
}

/// Tensors as the C interface takes them.
class CTensors {
 public:
  CTensors() = default;
  explicit CTensors(const Tensors& tensors) {
    items_.reserve(tensors.size());
    for (const Tensor& tensor : tensors) {
      items_.push_back(tensor.handle());
    }
  }

  /// For gradients, which may be undefined.
  static CTensors with_gaps(const Tensors& tensors) {
    CTensors list;
    for (const Tensor& tensor : tensors) {
      list.items_.push_back(tensor.defined() ? tensor.handle() : sl_tensor{});
    }
    return list;
  }
  operator sl_tensors() const { return {items_.data(), items_.size()}; }

 private:
  std::vector<sl_tensor> items_;
};

inline Tensors apply_in(sl_graph graph, const char* op, const Tensors& inputs, const Attributes& attributes) {
  sl_tensors outputs;
  check(graph.table->apply(graph, op, CTensors(inputs), CAttributes(attributes), &outputs));
  return from_c(outputs);
}

/// Adds the op of that name to the graph and returns its outputs. ops.hpp wraps those that plugins may use.
inline Tensors apply_op(const char* op, const Tensors& inputs, const Attributes& attributes = {}) {
  if (inputs.empty()) {
    throw Error(std::string(op) + " needs at least one tensor");
  }
  return apply_in(inputs[0].handle().graph, op, inputs, attributes);
}

}  // namespace detail
}  // namespace sl
