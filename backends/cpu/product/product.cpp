#include "cpu/product/product.hpp"

#include "cpu/bf16_unit.hpp"
#include "cpu/product/panel.hpp"

namespace sidelight::cpu {

bool product_supports(const ConvShape& shape, ConvPass pass) {
  const bool is_to_input = pass == ConvPass::grad_input;
  return shape.groups == 1 && (!is_to_input || shape.is_pointwise()) &&
         (is_to_input ? shape.in_channels : shape.out_channels) % PanelMultiplier::column_multiple == 0 &&
         panel_multiplier(shape.dtype).multiply != nullptr;
}

bool product_pays(const ConvShape& shape, ConvPass pass) {
  const bool is_to_weights = pass == ConvPass::grad_weight;
  const int64_t line_length = shape.kernel_width * shape.in_channels;
  // Windows must be copied. That is cheap for long lines that do not overlap, and oneDNN's weight gradients
  // lose more than any long lines cost.
  const bool are_windows_cheap =
      line_length >= 32 && shape.out_channels >= 64 && (is_to_weights || shape.stride >= shape.kernel_width);
  return product_supports(shape, pass) && (shape.dtype == DType::f32 || bf16_unit() != Bf16Unit::tiles) &&
         shape.batches * shape.out_pixels() >= (is_to_weights ? 768 : 48) &&
         (shape.is_pointwise() || are_windows_cheap);
}

Kernel as_product(const ConvShape& shape, ConvPass pass) {
  return pass == ConvPass::grad_weight ? weight_gradient_as_product(shape)
                                       : apply_weights_as_product(shape, pass);
}

}  // namespace sidelight::cpu
