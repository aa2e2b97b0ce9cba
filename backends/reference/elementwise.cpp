#include <cmath>
#include <numbers>

#include "kernels.hpp"

namespace sidelight::reference {
namespace {

void map_elements(const Operands& op, const std::function<double(double)>& function) {
  for_each_position(op.out[0].shape(), [&](const Integers&, int64_t offset) {
    op.out[0].set(offset, function(op.in[0][offset]));
  });
}

auto unary(double (*function)(double)) {
  return plain([function](const Operands& op) { map_elements(op, function); });
}

auto binary(double (*function)(double, double)) {
  return plain([function](const Operands& op) {
    for_each_position(op.out[0].shape(), [&](const Integers& index, int64_t offset) {
      op.out[0].set(offset, function(op.in[0].at(index), op.in[1].at(index)));
    });
  });
}

void affine(const Operands& op) {
  const double scale = op.call.number("scale");
  const double shift = op.call.number("shift");
  map_elements(op, [=](double x) { return x * scale + shift; });
}

void clamp(const Operands& op) {
  const double low = op.call.number("low");
  const double high = op.call.number("high");
  map_elements(op, [=](double x) { return std::min(std::max(x, low), high); });
}

double normal_distribution(double x) {
  return std::erfc(-x / std::numbers::sqrt2) / 2;
}

double normal_density(double x) {
  return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
}

}  // namespace

void add_elementwise_kernels(KernelTable& kernels) {
  kernels["affine"] = plain(affine);
  kernels["clamp"] = plain(clamp);
  kernels["exp"] = unary([](double x) { return std::exp(x); });
  kernels["log"] = unary([](double x) { return std::log(x); });
  kernels["sqrt"] = unary([](double x) { return std::sqrt(x); });
  kernels["square"] = unary([](double x) { return x * x; });
  kernels["relu"] = unary([](double x) { return x < 0 ? 0 : x; });
  kernels["gelu"] = unary([](double x) { return x * normal_distribution(x); });
  kernels["gelu_grad"] = binary(
      [](double gradient, double x) { return gradient * (normal_distribution(x) + x * normal_density(x)); });
  kernels["add"] = binary([](double a, double b) { return a + b; });
  kernels["subtract"] = binary([](double a, double b) { return a - b; });
  kernels["multiply"] = binary([](double a, double b) { return a * b; });
  kernels["divide"] = binary([](double a, double b) { return a / b; });
  kernels["equal"] = binary([](double a, double b) { return a == b ? 1.0 : 0.0; });
  kernels["relu_grad"] = binary([](double gradient, double y) { return y > 0 ? gradient : 0; });
}

}  // namespace sidelight::reference
