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

  void operator()(Source from, Target to) const {
    if (from.is_bf16()) {
      to.is_bf16() ? copy(from.as<BFloat16>(), to.as<BFloat16>()) : copy(from.as<BFloat16>(), to.as<float>());
    } else {
      to.is_bf16() ? copy(from.as<float>(), to.as<BFloat16>()) : copy(from.as<float>(), to.as<float>());
    }
  }

 private:
  template <typename From, typename To>
  void copy(const From* from, To* to) const {
    const int64_t from_step = loop_.steps()[0];
    const int64_t to_step = loop_.steps()[1];
    loop_.for_each_run([&](const std::array<int64_t, 2>& offsets, int64_t length) {
      const From* read = from + from_start_ + offsets[0];
      To* written = to + to_start_ + offsets[1];
      if (from_step == 1 && to_step == 1) {
        if constexpr (std::is_same_v<From, To>) {
          std::copy_n(read, length, written);
        } else {
          convert(read, length, written);
        }
      } else if (from_step == 0 && to_step == 1) {
        std::fill_n(written, length, static_cast<To>(*read));
      } else {
        for (int64_t at = 0; at < length; ++at) {
          written[at * to_step] = static_cast<To>(read[at * from_step]);
        }
      }
    });
  }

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
  return {[call, copy = StridedCopy(shape, view, {strides_of(shape)})](const Arguments& arguments) {
    copy(source(call, arguments, 0), target(call, arguments, 0));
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
  return {[call, fill = filling(whole), place](const Arguments& arguments) {
    const float zero = 0;
    fill(&zero, target(call, arguments, 0));
    place(source(call, arguments, 0), target(call, arguments, 0));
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
  return {[call, copies](const Arguments& arguments) {
    for (size_t part = 0; part < copies.size(); ++part) {
      copies[part](source(call, arguments, part), target(call, arguments, 0));
    }
  }};
}

}  // namespace

void add_layout_kernels(KernelTable& kernels, Bf16Rules& bf16) {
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
  for (const char* op : {"broadcast", "permute", "slice", "unslice", "concat"}) {
    bf16[op] = any_mixture;
  }
}

}  // namespace sidelight::cpu
