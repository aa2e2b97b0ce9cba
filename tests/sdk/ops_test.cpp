// What the SDK composes from the engine's ops.
#include <catch2/catch_test_macros.hpp>
#include <sidelight/plugin.hpp>

#include "support/computation.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

struct Sample : Computation {
  explicit Sample(const Numbers& numbers)
      : Computation(backend_named("cpu")), x(input("x", {{DType::f32, {1, std::ssize(numbers)}}, numbers})) {}

  bool gives(const Tensor& tensor, const Numbers& expected) {
    return largest_difference(evaluate(tensor), expected) < 1e-5;
  }

  Tensor slope(const Tensor& tensor) const { return grad(sum(tensor), {x})[0]; }

  Tensor x;
};

TEST_CASE("smooth functions and their slopes are right at 0 and far from it") {
  Sample sample({-200, 0, 1, 200});
  const Tensor& x = sample.x;
  const double at_one = 1 / (1 + std::exp(-1));
  CHECK(sample.gives(softplus(x), {0, std::log(2), std::log1p(std::exp(1)), 200}));
  CHECK(sample.gives(sigmoid(x), {0, 0.5, at_one, 1}));
  CHECK(sample.gives(sample.slope(sigmoid(x)), {0, 0.25, at_one * (1 - at_one), 0}));
  CHECK(sample.gives(tanh(x), {-1, 0, std::tanh(1), 1}));
  CHECK(sample.gives(sample.slope(abs(x)), {-1, 0, 1, 1}));
  CHECK(sample.gives(binary_cross_entropy(x, constant(x, {4}, {0, 1, 1, 1})),
                     {(std::log(2) - std::log(at_one)) / 4}));
}

TEST_CASE("sorting, comparing and scattering pass gradients to what they chose") {
  Sample sample({3, -1, 3, 2});
  const Tensor& x = sample.x;
  const sl::TopK sorted = sort(x);
  CHECK(sample.gives(sorted.values, {-1, 2, 3, 3}));
  CHECK(sample.gives(to_numbers(sorted.indices, 4), {1, 3, 0, 2}));
  CHECK(sample.gives(sample.slope(sorted.values * arange(x, 4)), {2, 0, 3, 1}));
  CHECK(sample.gives(greater(x, 2), {1, 0, 1, 0}));
  CHECK(sample.gives(maximum(x, -x), {3, 1, 3, 2}));
  CHECK(sample.gives(sample.slope(minimum(x, 2 * x)), {1, 2, 1, 1}));

  const Tensor third = to_indices(full(x, {1, 1}, 2.2), 4);
  CHECK(sample.gives(one_hot(third, 4), {0, 0, 1, 0}));
  const Tensor replaced = scatter(x, 1, third, 5 * slice(x, 1, 1, 2));
  CHECK(sample.gives(replaced, {3, -1, -5, 2}));
  CHECK(sample.gives(sample.slope(replaced), {1, 6, 0, 1}));
}

TEST_CASE("tokens are picked for each image, and losses and ramps have their documented values") {
  Sample sample({0.5, -3, 2, 0});
  const Tensor& x = sample.x;
  const Tensor indices = to_indices(constant(x, {2, 1}, {1, 0}), 2);
  CHECK(sample.gives(pick_tokens(reshape(x, {1, 2, 2}), indices), {2, 0, 0.5, -3}));
  CHECK(sample.gives(smooth_l1(x), {(0.125 + 2.5 + 1.5) / 4}));
  CHECK(log_sum_exp(x).shape() == Shape{1});
  CHECK(log_sum_exp(x, true).shape() == Shape{1, 1});
  CHECK(sl::linear_ramp(1, 3, -5, 10) == 1);
  CHECK(sl::linear_ramp(1, 3, 15, 10) == 3);
  CHECK(sl::cosine_ramp(1, 3, 20, 10) == 3);
}

TEST_CASE("a custom gradient replaces that of the ops, and must have its input's shape") {
  Sample sample({1, 2});
  const Tensor& x = sample.x;
  const Tensor cubed =
      custom_gradient(square(x), {x}, [x](const Tensor& gradient) { return Tensors{gradient * x * x * x}; });
  CHECK(sample.gives(cubed, {1, 4}));
  CHECK(sample.gives(sample.slope(2 * cubed + x), {3, 17}));
  CHECK(sample.gives(sample.slope(square(scale_gradient(x, -0.5))), {-1, -2}));

  const Tensor misshapen =
      custom_gradient(x, {x}, [](const Tensor& gradient) { return Tensors{sum(gradient)}; });
  CHECK_THAT(error_of<std::exception>([&] { sample.slope(misshapen); }), says("[1, 2]"));
}

}  // namespace
}  // namespace sidelight::testing
