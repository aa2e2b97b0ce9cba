#include <cmath>

#include "kernels.hpp"

namespace sidelight::reference {
namespace {

/// Visits the input pixels under the window of one output position (image, row, column, ...), in row-major
/// order: the place in the window, and the offset of the pixel's first channel. Padding is skipped.
class Window {
 public:
  Window(const OpCall& call, Shape input, int64_t height, int64_t width)
      : input_(std::move(input)),
        height_(height),
        width_(width),
        stride_(call.integer("stride")),
        padding_(call.integer("padding")) {}

  template <typename Visit>
  void for_each_tap(const Integers& position, Visit visit) const {
    for (int64_t tap = 0; tap < height_ * width_; ++tap) {
      const int64_t row = position[1] * stride_ - padding_ + tap / width_;
      const int64_t column = position[2] * stride_ - padding_ + tap % width_;
      if (row >= 0 && row < input_[1] && column >= 0 && column < input_[2]) {
        visit(tap, ((position[0] * input_[1] + row) * input_[2] + column) * input_[3]);
      }
    }
  }

 private:
  Shape input_;
  int64_t height_;
  int64_t width_;
  int64_t stride_;
  int64_t padding_;
};

/// The offsets of one product that a convolution adds up: y += x * weight.
struct Product {
  int64_t x;
  int64_t weight;
  int64_t y;
};

/// Sums `term` over all products, into the element of `result` that `target` picks.
template <typename Term>
void accumulate_products(const OpCall& call, const Array& x, const Array& weight, const Array& y,
                         const Array& result, int64_t Product::* target, Term term) {
  const Window window(call, x.shape(), weight.size(2), weight.size(3));
  const int64_t taps = weight.size(2) * weight.size(3);
  const int64_t group_inputs = weight.size(1);
  const int64_t group_outputs = weight.size(0) / call.integer("groups");
  Numbers totals(result.elements());

  for_each_position(y.shape(), [&](const Integers& position, int64_t y_offset) {
    const int64_t output = position[3];
    const int64_t first_input = output / group_outputs * group_inputs;
    window.for_each_tap(position, [&](int64_t tap, int64_t pixel) {
      for (int64_t input = 0; input < group_inputs; ++input) {
        const Product product{pixel + first_input + input, (output * group_inputs + input) * taps + tap,
                              y_offset};
        totals[product.*target] += term(product);
      }
    });
  });
  for (int64_t offset = 0; offset < std::ssize(totals); ++offset) {
    result.set(offset, totals[offset]);
  }
}

void conv2d(const Operands& op) {
  const Array& x = op.in[0];
  const Array& weight = op.in[1];
  accumulate_products(op.call, x, weight, op.out[0], op.out[0], &Product::y,
                      [&](const Product& at) { return x[at.x] * weight[at.weight]; });
}

void conv2d_grad_input(const Operands& op) {
  const Array& gradient = op.in[0];
  const Array& weight = op.in[1];
  accumulate_products(op.call, op.out[0], weight, gradient, op.out[0], &Product::x,
                      [&](const Product& at) { return gradient[at.y] * weight[at.weight]; });
}

void conv2d_grad_weight(const Operands& op) {
  const Array& gradient = op.in[0];
  const Array& x = op.in[1];
  accumulate_products(op.call, x, op.out[0], gradient, op.out[0], &Product::weight,
                      [&](const Product& at) { return gradient[at.y] * x[at.x]; });
}

/// Visits each output's offset with that of the first maximum in its window. NaN wins, so that it shows.
void for_each_maximum(const OpCall& call, const Array& x, const Shape& pooled,
                      const std::function<void(int64_t, int64_t)>& visit) {
  const Window window(call, x.shape(), call.integer("kernel"), call.integer("kernel"));
  for_each_position(pooled, [&](const Integers& position, int64_t offset) {
    int64_t best = -1;
    window.for_each_tap(position, [&](int64_t, int64_t pixel) {
      const int64_t candidate = pixel + position[3];
      if (best < 0 || x[candidate] > x[best] || std::isnan(x[candidate])) {
        best = candidate;
      }
    });
    visit(offset, best);
  });
}

void max_pool2d(const Operands& op) {
  for_each_maximum(op.call, op.in[0], op.out[0].shape(),
                   [&](int64_t output, int64_t input) { op.out[0].set(output, op.in[0][input]); });
}

void max_pool2d_grad(const Operands& op) {
  op.out[0].fill(0);
  for_each_maximum(op.call, op.in[1], op.in[0].shape(), [&](int64_t output, int64_t input) {
    op.out[0].set(input, op.out[0][input] + op.in[0][output]);
  });
}

}  // namespace

void add_image_kernels(KernelTable& kernels) {
  kernels["conv2d"] = plain(conv2d);
  kernels["conv2d_grad_input"] = plain(conv2d_grad_input);
  kernels["conv2d_grad_weight"] = plain(conv2d_grad_weight);
  kernels["max_pool2d"] = plain(max_pool2d);
  kernels["max_pool2d_grad"] = plain(max_pool2d_grad);
}

}  // namespace sidelight::reference
