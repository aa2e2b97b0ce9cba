#include <cstring>

#include "base/error.hpp"
#include "kernels.hpp"

namespace sidelight::reference {
namespace {

/// Fills the output by looking up, for each of its indices, an index of the input.
void pull(const Operands& op, const std::function<Integers(Integers)>& source_of) {
  for_each_position(op.out[0].shape(), [&](const Integers& index, int64_t offset) {
    op.out[0].set(offset, op.in[0].at(source_of(index)));
  });
}

/// Adds each element of `from` to `to`, at an index that differs from its own along `axis`.
void push(const Array& from, const Array& to, int64_t axis,
          const std::function<int64_t(const Integers&)>& position_of) {
  for_each_position(from.shape(), [&](const Integers& index, int64_t offset) {
    Integers target = index;
    target[axis] = position_of(index);
    to.set(to.offset_of(target), to.at(target) + from[offset]);
  });
}

int64_t checked_index(const Array& indices, const Integers& at, int64_t size) {
  const auto index = static_cast<int64_t>(indices.at(at));
  if (index < 0 || index >= size) {
    throw Error("the index {} is outside an axis of size {}", index, size);
  }
  return index;
}

void constant(const Operands& op) {
  const Numbers& values = op.call.numbers("values");
  for_each_position(op.out[0].shape(), [&](const Integers&, int64_t offset) {
    op.out[0].set(offset, values[offset % values.size()]);
  });
}

Kernel copy(const OpCall& call) {
  return {[bytes = call.inputs[0].bytes()](const Arguments& arguments) {
    std::memcpy(arguments.outputs[0], arguments.inputs[0], bytes);
  }};
}

void permute(const Operands& op) {
  const Integers& order = op.call.integers("order");
  pull(op, [&](const Integers& index) {
    Integers source(index.size());
    for (size_t axis = 0; axis < order.size(); ++axis) {
      source[order[axis]] = index[axis];
    }
    return source;
  });
}

void slice(const Operands& op) {
  const int64_t axis = op.call.integer("axis");
  pull(op, [&](Integers index) {
    index[axis] = op.call.integer("start") + index[axis] * op.call.integer("step");
    return index;
  });
}

void unslice(const Operands& op) {
  const int64_t axis = op.call.integer("axis");
  op.out[0].fill(0);
  push(op.in[0], op.out[0], axis, [&](const Integers& index) {
    return op.call.integer("start") + index[axis] * op.call.integer("step");
  });
}

void concat(const Operands& op) {
  const int64_t axis = op.call.integer("axis");
  op.out[0].fill(0);
  int64_t start = 0;
  for (const Array& part : op.in) {
    push(part, op.out[0], axis, [&](const Integers& index) { return start + index[axis]; });
    start += part.size(axis);
  }
}

void gather(const Operands& op) {
  const int64_t axis = op.call.integer("axis");
  pull(op, [&](Integers index) {
    index[axis] = checked_index(op.in[1], index, op.in[0].size(axis));
    return index;
  });
}

void scatter_add(const Operands& op) {
  const int64_t axis = op.call.integer("axis");
  op.out[0].fill(0);
  push(op.in[0], op.out[0], axis,
       [&](const Integers& index) { return checked_index(op.in[1], index, op.out[0].size(axis)); });
}

}  // namespace

void add_layout_kernels(KernelTable& kernels) {
  kernels["constant"] = plain(constant);
  kernels["copy"] = copy;
  kernels["broadcast"] = plain([](const Operands& op) { pull(op, [](Integers index) { return index; }); });
  kernels["cast"] = kernels["broadcast"];
  kernels["permute"] = plain(permute);
  kernels["slice"] = plain(slice);
  kernels["unslice"] = plain(unslice);
  kernels["concat"] = plain(concat);
  kernels["gather"] = plain(gather);
  kernels["scatter_add"] = plain(scatter_add);
}

}  // namespace sidelight::reference
