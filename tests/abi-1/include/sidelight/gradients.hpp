// Gradients inside a step, and gradients of a plugin's own making.
#pragma once

#include <sidelight/ops.hpp>

#include <functional>

namespace sl {

/// From the gradient of a result to one for each of its inputs, of that input's shape. An undefined tensor
/// stands for none.
using GradientRule = std::function<Tensors(const Tensor& gradient)>;

namespace detail {

inline Tensors gradients_or_gaps(const Tensor& scalar, const Tensors& inputs) {
  sl_tensors gradients;
  check(scalar.handle().graph.table->gradients(scalar.handle(), CTensors(inputs), &gradients));
  return from_c(gradients);
}

inline Tensor attach_gradient(const Tensor& value, const Tensors& inputs, GradientRule rule,
                              const Attributes& traits) {
  struct Closure {
    GradientRule rule;
    CTensors lent;
  };
  const sl_tensor handle = value.handle();
  const CTensors handles(inputs);
  const sl_gradient_rule callback{new Closure{std::move(rule), {}},
                                  [](void* closure, sl_tensor gradient, sl_tensors* gradients) {
                                    return guard([&] {
                                      Closure& own = *static_cast<Closure*>(closure);
                                      own.lent = CTensors::with_gaps(own.rule(Tensor(gradient)));
                                      *gradients = own.lent;
                                    });
                                  },
                                  [](void* closure) { delete static_cast<Closure*>(closure); }};
  sl_tensor output;
  check(handle.graph.table->attach_gradient(handle, handles, callback, CAttributes(traits), &output));
  return Tensor(output);
}

}  // namespace detail

/// The gradient of a scalar with respect to each input; zeros where it does not depend on one.
inline Tensors grad(const Tensor& scalar, const Tensors& inputs) {
  Tensors gradients = detail::gradients_or_gaps(scalar, inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!gradients[index].defined()) {
      gradients[index] = full(scalar, inputs[index].shape(), 0);
    }
  }
  return gradients;
}

/// Whether any gradient flows from the scalar to one of the inputs.
inline bool depends_on(const Tensor& scalar, const Tensors& inputs) {
  bool is_reached = false;
  for (const Tensor& gradient : detail::gradients_or_gaps(scalar, inputs)) {
    is_reached |= gradient.defined();
  }
  return is_reached;
}

/// `value`, whose gradient goes to `inputs` by `rule` and not back through the ops that made it. The rule is
/// called after the step has returned, so it must capture by value. `plugin check` tests it against finite
/// differences.
inline Tensor custom_gradient(const Tensor& value, const Tensors& inputs, GradientRule rule) {
  return detail::attach_gradient(value, inputs, std::move(rule), {});
}

/// The same for a rule that is not meant to be the derivative, which `plugin check` therefore sets aside.
inline Tensor surrogate_gradient(const Tensor& value, const Tensors& inputs, GradientRule rule) {
  return detail::attach_gradient(value, inputs, std::move(rule), {{"surrogate", true}});
}

/// `x`, with its gradient multiplied by `factor`: a scalar tensor or a schedule. Below 0, it reverses it.
inline Tensor scale_gradient(const Tensor& x, const Tensor& factor) {
  return surrogate_gradient(x, {x}, [factor](const Tensor& gradient) { return Tensors{gradient * factor}; });
}

inline Tensor scale_gradient(const Tensor& x, double factor) {
  return scale_gradient(x, full(x, {}, factor));
}

}  // namespace sl
