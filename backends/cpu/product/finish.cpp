#include "cpu/product/finish.hpp"

#include "cpu/product/panel.hpp"
#include "cpu/split.hpp"

namespace sidelight::cpu {

FinishInputs::FinishInputs(const OpCall& call) {
  if (call.op.starts_with("conv2d_scale_shift")) {
    scale_ = 2;
    shift_ = 3;
  } else if (!call.op.starts_with("matmul_")) {
    return;
  } else if (call.inputs[2].rank() == 1) {
    bias_ = 2;
  }
  if (call.op == "matmul_scale_add") {
    scale_ = 3;
  }
  if (call.inputs.back().rank() > 1) {
    addend_ = call.inputs.size() - 1;
    addend_dtype_ = call.inputs.back().dtype;
  }
  activation_ = call.op.ends_with("_relu")   ? Activation::relu
                : call.op.ends_with("_gelu") ? Activation::gelu
                                             : Activation::none;
}

Finish FinishInputs::of(const Arguments& arguments) const {
  const auto numbers = [&](std::optional<size_t> input) { return input ? arguments.input(*input) : nullptr; };
  return {numbers(bias_), numbers(scale_), numbers(shift_), {numbers(addend_), addend_dtype_}, activation_};
}

Kernel FinishInputs::after(Kernel kernel, const TensorType& result) const {
  if (is_empty()) {
    return kernel;
  }
  const int64_t columns = result.shape.back();
  const Split rows(result.elements() / columns, columns);
  kernel.run = [=, *this, first = kernel.run](const Arguments& arguments) {
    first(arguments);
    rows.run([&](Part part) {
      const int64_t start = part.begin * columns;
      finish_rows(of(arguments).from(start, 0), Target(arguments.outputs[0], result.dtype) + start,
                  part.end - part.begin, columns, columns);
    });
  };
  return kernel;
}

}  // namespace sidelight::cpu
