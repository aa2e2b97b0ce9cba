#include "verify/call_inputs.hpp"

#include <algorithm>
#include <cmath>

#include "graph/update_layout.hpp"
#include "verify/calls.hpp"
#include "verify/oracle.hpp"
#include "verify/synthetic_batches.hpp"

namespace sidelight {
namespace {

class InputMaker {
 public:
  InputMaker(const OpCall& call, const OpCall& large) : call_(call), large_(large), random_(0, call.op) {
    // Off centre, so that sums and means are not mere rounding.
    const bool is_summed = call.op == "sum" || call.op.find("_norm") != std::string::npos;
    for (size_t index = 0; index < call.inputs.size(); ++index) {
      inputs_.emplace_back();
      fill(index, is_summed ? -1 : -1.7, is_summed ? 2 : 1.7);
    }
  }

  std::vector<HostTensor> make() && {
    const std::string& op = call_.op;
    if (op == "log" || op == "sqrt" || op == "divide") {
      fill(inputs_.size() - 1, 0.5, 2);
    } else if (op == "equal") {
      fill_whole_numbers(0, 3);
      fill_whole_numbers(1, 3);
    } else if (op == "gather") {
      fill_whole_numbers(1, large_.inputs[0].shape[call_.integer("axis")]);
    } else if (op == "scatter_add") {
      fill_whole_numbers(1, call_.integer("size"));
    } else if (op == "log_determinant") {
      make_positive_definite();
    } else if (op == "augment") {
      make_images();
    } else if (op == "attention_grad") {
      take_from_forward("attention", {1}, {{2, 0}, {3, 1}});
    } else if (op.starts_with("layer_norm_grad")) {
      take_from_forward("layer_norm", {1, 2, 2}, {{3, 1}, {4, 2}});
    } else if (op.starts_with("batch_norm_apply")) {
      take_from_forward("batch_norm", {0, 1, 2}, {{3, 1}, {4, 2}});
    } else if (op.starts_with("batch_norm") && op.find("_grad") != std::string::npos) {
      take_from_forward("batch_norm", {1, 2, 2}, {{3, 1}, {4, 2}});
      if (op == "batch_norm_relu_grad") {
        take_from_forward("batch_norm_relu", {1, 2, 2}, {{5, 0}});
      }
    } else if (op == "momentum_update" || op == "adam_update") {
      make_update(op == "adam_update" ? adam_layout : momentum_layout);
    }
    return std::move(inputs_);
  }

 private:
  /// In a call with bf16, all are numbers that it holds, so that a kernel loses nothing by rounding an input.
  void fill(size_t index, double low, double high) {
    const bool is_narrow = has_bf16(call_);
    inputs_[index] = HostTensor(call_.inputs[index]);
    if (!is_float(call_.inputs[index].dtype)) {
      fill_whole_numbers(index, 256);
      return;
    }
    visit_dtype(call_.inputs[index].dtype, [&]<typename T>(T) {
      std::ranges::generate(inputs_[index].as<T>(), [&] {
        const double number = random_.uniform(low, high);
        return static_cast<T>(is_narrow ? double{BFloat16(number)} : number);
      });
    });
  }

  void fill_whole_numbers(size_t index, int64_t count) {
    visit_dtype(call_.inputs[index].dtype, [&]<typename T>(T) {
      std::ranges::generate(inputs_[index].as<T>(),
                            [&] { return static_cast<T>(static_cast<double>(random_.below(count))); });
    });
  }

  /// The eigenvalues of the noise's symmetric part are within about 0.5 of 0.
  void make_positive_definite() {
    const int64_t size = call_.inputs[0].shape[0];
    const double spread = 0.6 / std::sqrt(static_cast<double>(size));
    fill(0, -spread, spread);
    Numbers numbers = inputs_[0].numbers();
    for (int64_t row = 0; row < size; ++row) {
      numbers[row * (size + 1)] += 2;
    }
    inputs_[0] = {call_.inputs[0], numbers};
  }

  void make_images() {
    const TensorType& type = call_.inputs[0];
    const double range = pixel_range({type.shape[1], type.shape[2], type.shape[3], type.dtype});
    inputs_[0] = random_images(type, random_);
    inputs_[1] = varied_draws(type, random_);
    fill(2, 0.4 * range, 0.6 * range);
    fill(3, 0.2 * range, 0.3 * range);
  }

  struct Saved {
    size_t input;
    size_t forward_output;
  };

  void take_from_forward(const char* op, const std::vector<size_t>& operands,
                         const std::vector<Saved>& saved) {
    std::vector<HostTensor> forward_inputs;
    forward_inputs.reserve(operands.size());
    for (const size_t operand : operands) {
      forward_inputs.push_back(inputs_[operand]);
    }
    const OpCall forward{.op = op,
                         .attributes = call_.attributes,
                         .outputs = std::vector(saved.back().forward_output + 1, call_.outputs[0])};
    const std::vector<HostTensor> outputs = expected_outputs(forward, forward_inputs);
    for (const auto [input, output] : saved) {
      inputs_[input] = outputs[output].converted_to(call_.inputs[input].dtype);
    }
  }

  void make_update(UpdateLayout layout) {
    fill(UpdateLayout::rate, 0.2, 0.4);
    fill(UpdateLayout::gradient_scale, 0.5, 0.8);
    inputs_[UpdateLayout::update_count] = {call_.inputs[UpdateLayout::update_count], {3}};
    for (size_t parameter = 0; parameter < layout.parameters(call_); ++parameter) {
      // Small, or it would hide a gradient that LARS has scaled down.
      fill(layout.buffer(parameter, 0), -0.03, 0.03);
      if (layout.buffers > 1) {
        fill(layout.buffer(parameter, 1), 0.001, 0.003);
      }
    }
  }

  const OpCall& call_;
  const OpCall& large_;
  Random random_;
  std::vector<HostTensor> inputs_;
};

}  // namespace

std::vector<HostTensor> valid_inputs(const OpCall& call, const OpCall& large) {
  return InputMaker(call, large).make();
}

HostTensor varied_draws(const TensorType& images, Random& random) {
  const ImageShape source{images.shape[1], images.shape[2], images.shape[3], images.dtype};
  HostTensor draws(draws_type(images.shape[0]));
  for (int64_t row = 0; row < images.shape[0]; ++row) {
    // Each stage is on in two rows of three, so that three images already show it on, off and beside each
    // other stage.
    ViewSettings view;
    view.stage("blur").numbers = {0.5, 2};
    for (int64_t stage = 0; stage < std::ssize(view.stages); ++stage) {
      view.stages[stage].probability = (row + stage) % 3 == 0 ? 0 : 1;
    }
    draws.as<AugmentDraw>()[row] = draw_augmentation(view, source, random);
  }
  return draws;
}

}  // namespace sidelight
