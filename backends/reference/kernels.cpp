#include "kernels.hpp"

namespace sidelight::reference {

void Array::fill(double value) const {
  const int64_t count = elements();
  for (int64_t offset = 0; offset < count; ++offset) {
    set(offset, value);
  }
}

int64_t Array::offset_of(const Integers& index) const {
  const size_t extra_axes = index.size() - shape().size();
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape().size(); ++axis) {
    offset = offset * shape()[axis] + (shape()[axis] == 1 ? 0 : index[extra_axes + axis]);
  }
  return offset;
}

KernelTable::mapped_type plain(std::function<void(const Operands&)> compute) {
  return [compute = std::move(compute)](const OpCall& call) {
    return Kernel{[compute, call](const Arguments& arguments) {
      Operands operands{call};
      for (size_t index = 0; index < call.inputs.size(); ++index) {
        operands.in.emplace_back(arguments.inputs[index], call.inputs[index]);
      }
      for (size_t index = 0; index < call.outputs.size(); ++index) {
        operands.out.emplace_back(arguments.outputs[index], call.outputs[index]);
      }
      compute(operands);
    }};
  };
}

void for_each_position(const Shape& shape, const std::function<void(const Integers&, int64_t)>& visit) {
  Integers index(shape.size());
  const int64_t count = element_count(shape);
  for (int64_t offset = 0; offset < count; ++offset) {
    visit(index, offset);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        break;
      }
      index[axis] = 0;
    }
  }
}

}  // namespace sidelight::reference
