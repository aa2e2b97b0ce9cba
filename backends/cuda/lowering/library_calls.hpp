// What NVIDIA's libraries are asked for. These need no GPU.
#pragma once

#include "cuda/nvidia/blas.hpp"
#include "cuda/nvidia/cudnn.hpp"

namespace sidelight::cuda {

/// For conv2d and its gradients. In bf16, an ungrouped input's channels are padded to a multiple of 8,
/// without which cuDNN uses no tensor cores; but not under the large filters of a patch embedding, for which
/// it is the other way round.
Convolution convolution_for(const OpCall& call);
/// For attention and attention_grad in bf16.
Attention attention_for(const OpCall& call);
/// For row-major matrices, or stacks of them. The operands change places: cuBLAS takes `b` first.
BlasProduct product_for(const TensorType& a, bool transpose_a, const TensorType& b, bool transpose_b,
                        DType result);

}  // namespace sidelight::cuda
