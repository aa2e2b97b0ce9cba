// `gamma = "auto"`, which is not in the paper. It chooses γ so that the divergence's gradient is `balance`
// times as large as that of the method's loss:
//
//   γ = balance · ‖∂L_method / ∂z‖ / ‖∂JSD / ∂z‖
//
// z is the embedding, and each norm is a moving average over the steps.
#pragma once

#include <sidelight/plugin.hpp>

#include <optional>

namespace side_information {

class AutomaticGamma {
 public:
  /// Declares the option `balance` in any case, and gives nothing unless γ is automatic.
  static std::optional<AutomaticGamma> declare(const sl::Setup& setup, bool is_automatic) {
    const double balance = setup.option(
        "balance", 100.0,
        "With \"auto\": the divergence's gradient at the last step, in units of the method's", sl::above(0));
    if (!is_automatic) {
      setup.mark_idle("balance", "gamma", "beside a fixed gamma");
      return std::nullopt;
    }
    return AutomaticGamma(setup, balance);
  }

  /// Adds this step to the averages, and returns γ.
  sl::Tensor update(const sl::Tensor& base_loss, const sl::Tensor& divergence,
                    const sl::Tensors& embedding) const {
    if (!depends_on(base_loss, embedding)) {
      throw sl::Error(
          "gamma is \"auto\", but the method's loss is not computed from the tensors that it publishes; "
          "publish the very tensors that the loss uses, or set gamma to a number");
    }
    // Both averages start at 0, so their ratio needs no correction in the first steps.
    base_norm_.assign(momentum * base_norm_ + (1 - momentum) * gradient_norm(base_loss, embedding));
    divergence_norm_.assign(momentum * divergence_norm_ +
                            (1 - momentum) * gradient_norm(divergence, embedding));
    return balance_ * base_norm_ / (divergence_norm_ + 1e-12);
  }

 private:
  static constexpr double momentum = 0.95;

  AutomaticGamma(const sl::Setup& setup, double balance)
      : balance_(balance),
        base_norm_(setup.state("base_norm", {}, sl::init::constant(0))),
        divergence_norm_(setup.state("divergence_norm", {}, sl::init::constant(0))) {}

  static sl::Tensor gradient_norm(const sl::Tensor& scalar, const sl::Tensors& inputs) {
    sl::Tensor squares = full(scalar, {}, 0);
    for (const sl::Tensor& gradient : grad(scalar, inputs)) {
      squares = squares + sum(square(gradient));
    }
    return sqrt(squares);
  }

  double balance_;
  sl::State base_norm_;
  sl::State divergence_norm_;
};

}  // namespace side_information
