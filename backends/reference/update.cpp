#include <cmath>

#include "graph/update_layout.hpp"
#include "kernels.hpp"

namespace sidelight::reference {
namespace {

double norm(const Array& x) {
  double total = 0;
  for_each_position(x.shape(), [&](const Integers&, int64_t at) { total += x[at] * x[at]; });
  return std::sqrt(total);
}

void momentum_update(const Operands& op) {
  const UpdateLayout layout = momentum_layout;
  const double rate = op.in[UpdateLayout::rate][0];
  const double gradient_scale = op.in[UpdateLayout::gradient_scale][0];
  const double momentum = op.call.number("momentum");

  for (size_t parameter = 0; parameter < layout.parameters(op.call); ++parameter) {
    const Array& weight = op.in[layout.weight(parameter)];
    const Array& gradient = op.in[layout.gradient(parameter)];
    const double trust = op.call.numbers("trust")[parameter];
    const double weight_norm = norm(weight);
    const double gradient_norm = norm(gradient) * gradient_scale;
    double decay = op.call.numbers("weight_decay")[parameter] * op.in[UpdateLayout::decay_scale][0];
    double ratio = 1;
    if (trust > 0 && (weight_norm == 0 || gradient_norm == 0)) {
      decay = 0;
    } else if (trust > 0) {
      ratio = trust * weight_norm / (gradient_norm + decay * weight_norm + 1e-8);
      if (op.call.flag("clip_trust")) {
        ratio = rate > 0 ? std::min(ratio / rate, 1.0) : 1;
      }
    }
    for_each_position(weight.shape(), [&](const Integers&, int64_t at) {
      const double direction = ratio * (gradient[at] * gradient_scale + decay * weight[at]);
      const double velocity = momentum * op.in[layout.buffer(parameter, 0)][at] + direction;
      op.out[layout.new_buffer(parameter, 0)].set(at, velocity);
      op.out[layout.new_weight(parameter)].set(at, weight[at] - rate * velocity);
    });
  }
}

void adam_update(const Operands& op) {
  const UpdateLayout layout = adam_layout;
  const double rate = op.in[UpdateLayout::rate][0];
  const double updates = op.in[UpdateLayout::update_count][0];
  const double beta1 = op.call.number("beta1");
  const double beta2 = op.call.number("beta2");
  const double epsilon = op.call.number("epsilon");
  const bool is_decoupled = op.call.flag("decoupled");

  for (size_t parameter = 0; parameter < layout.parameters(op.call); ++parameter) {
    const double decay = op.call.numbers("weight_decay")[parameter] * op.in[UpdateLayout::decay_scale][0];
    for_each_position(op.in[layout.weight(parameter)].shape(), [&](const Integers&, int64_t at) {
      double weight = op.in[layout.weight(parameter)][at];
      double gradient = op.in[layout.gradient(parameter)][at] * op.in[UpdateLayout::gradient_scale][0];
      if (is_decoupled) {
        weight *= 1 - rate * decay;
      } else {
        gradient += decay * weight;
      }
      const double first = beta1 * op.in[layout.buffer(parameter, 0)][at] + (1 - beta1) * gradient;
      const double second =
          beta2 * op.in[layout.buffer(parameter, 1)][at] + (1 - beta2) * gradient * gradient;
      const double corrected_first = first / (1 - std::pow(beta1, updates));
      const double corrected_second = second / (1 - std::pow(beta2, updates));
      op.out[layout.new_buffer(parameter, 0)].set(at, first);
      op.out[layout.new_buffer(parameter, 1)].set(at, second);
      op.out[layout.new_weight(parameter)].set(
          at, weight - rate * corrected_first / (std::sqrt(corrected_second) + epsilon));
    });
  }
}

}  // namespace

void add_update_kernels(KernelTable& kernels) {
  kernels["momentum_update"] = plain(momentum_update);
  kernels["adam_update"] = plain(adam_update);
}

}  // namespace sidelight::reference
