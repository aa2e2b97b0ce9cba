// Each of these ops is a copy between two strided views.
#include <cstring>

#include "cpu/kernels.hpp"
#include "cpu/strided_loop.hpp"

namespace sidelight::cpu {
namespace {

struct View {
  Integers strides;
  int64_t start = 0;
};

/// The entries start, start + step, ... along one axis of a dense tensor.
View range_of(const Shape& whole, int64_t axis, int64_t start, int64_t step) {
  View view{strides_of(whole)};
  view.start = start * view.strides[axis];
  view.strides[axis] *= step;
  return view;
}

View range_of(const Shape& whole, const OpCall& call) {
  return range_of(whole, call.integer("axis"), call.integer("start"), call.integer("step"));
}

class StridedCopy {
 public:
  StridedCopy(const Shape& shape, const View& from, const View& to)
      : loop_(shape, {from.strides, to.strides}), from_start_(from.start), to_start_(to.start) {}

  void operator()(const float* from, float* to) const {
    const int64_t from_step = loop_.steps()[0];
    const int64_t to_step = loop_.steps()[1];
    loop_.for_each_run([&](const std::array<int64_t, 2>& offsets, int64_t length) {
      const float* source = from + from_start_ + offsets[0];
      float* target = to + to_start_ + offsets[1];
      if (from_step == 1 && to_step == 1) {
        std::copy_n(source, length, target);
      } else if (from_step == 0 && to_step == 1) {
        std::fill_n(target, length, *source);
      } else {
        for (int64_t at = 0; at < length; ++at) {
          target[at * to_step] = source[at * from_step];
        }
      }
    });
  }

 private:
  StridedLoop<2> loop_;
  int64_t from_start_;
  int64_t to_start_;
};

StridedCopy filling(const Shape& shape) {
  return {shape, {Integers(shape.size())}, {strides_of(shape)}};
}

/// Fills the whole output from a view of the input.
Kernel read_through(const OpCall& call, const View& view) {
  const Shape& shape = call.outputs[0].shape;
  return {[copy = StridedCopy(shape, view, {strides_of(shape)})](const Arguments& arguments) {
    copy(arguments.input(0), arguments.output(0));
  }};
}

Kernel constant(const OpCall& call) {
  const Shape& shape = call.outputs[0].shape;
  const std::vector<float> values(call.numbers("values").begin(), call.numbers("values").end());
  const View dense{strides_of(shape)};
  const StridedCopy copy = values.size() == 1 ? filling(shape) : StridedCopy(shape, dense, dense);
  return {[values, copy](const Arguments& arguments) { copy(values.data(), arguments.output(0)); }};
}

Kernel copy_bytes(const OpCall& call) {
  return {[split = Split(static_cast<int64_t>(call.inputs[0].bytes()), 1)](const Arguments& arguments) {
    split.run([&](Part part) {
      std::memcpy(arguments.output<char>(0) + part.begin, arguments.input<char>(0) + part.begin,
                  part.end - part.begin);
    });
  }};
}

Kernel permute(const OpCall& call) {
  const Integers strides = strides_of(call.inputs[0].shape);
  View view;
  for (const int64_t axis : call.integers("order")) {
    view.strides.push_back(strides[axis]);
  }
  return read_through(call, view);
}

Kernel unslice(const OpCall& call) {
  const Shape& part = call.inputs[0].shape;
  const Shape& whole = call.outputs[0].shape;
  const StridedCopy place(part, {strides_of(part)}, range_of(whole, call));
  return {[fill = filling(whole), place](const Arguments& arguments) {
    const float zero = 0;
    fill(&zero, arguments.output(0));
    place(arguments.input(0), arguments.output(0));
  }};
}

Kernel concat(const OpCall& call) {
  const int64_t axis = call.integer("axis");
  std::vector<StridedCopy> copies;
  int64_t start = 0;
  for (const TensorType& part : call.inputs) {
    copies.emplace_back(part.shape, View{strides_of(part.shape)},
                        range_of(call.outputs[0].shape, axis, start, 1));
    start += part.shape[axis];
  }
  return {[copies](const Arguments& arguments) {
    for (size_t part = 0; part < copies.size(); ++part) {
      copies[part](arguments.input(part), arguments.output(0));
    }
  }};
}

}  // namespace

void add_layout_kernels(KernelTable& kernels) {
  kernels["constant"] = constant;
  kernels["copy"] = copy_bytes;
  kernels["broadcast"] = [](const OpCall& call) {
    return read_through(call, {broadcast_strides(call.inputs[0].shape, call.outputs[0].shape)});
  };
  kernels["permute"] = permute;
  kernels["slice"] = [](const OpCall& call) {
    return read_through(call, range_of(call.inputs[0].shape, call));
  };
  kernels["unslice"] = unslice;
  kernels["concat"] = concat;
}

}  // namespace sidelight::cpu
