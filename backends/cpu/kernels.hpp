#pragma once

#include "cpu/bf16.hpp"
#include "runtime/host_backend.hpp"

namespace sidelight::cpu {

void add_cast_kernel(KernelTable& kernels, Bf16Rules& bf16);
void add_elementwise_kernels(KernelTable& kernels, Bf16Rules& bf16);
void add_layout_kernels(KernelTable& kernels, Bf16Rules& bf16);
void add_index_kernels(KernelTable& kernels);
void add_top_k_kernel(KernelTable& kernels);
void add_reduction_kernels(KernelTable& kernels, Bf16Rules& bf16);
void add_softmax_kernels(KernelTable& kernels);
void add_product_kernels(KernelTable& kernels, Bf16Rules& bf16);
void add_log_determinant_kernel(KernelTable& kernels);
void add_pooling_kernels(KernelTable& kernels, Bf16Rules& bf16);
void add_normalization_kernels(KernelTable& kernels, Bf16Rules& bf16, const Ranks& ranks);
void add_gelu_kernels(KernelTable& kernels, Bf16Rules& bf16);
void add_layer_norm_kernels(KernelTable& kernels, Bf16Rules& bf16);
void add_attention_kernels(KernelTable& kernels, Bf16Rules& bf16);
void add_update_kernels(KernelTable& kernels);

}  // namespace sidelight::cpu
