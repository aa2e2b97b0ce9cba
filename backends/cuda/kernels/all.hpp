// Every kernel, for the file that defines launch().
#pragma once

#include "cuda/kernels/augment.hpp"
#include "cuda/kernels/batch_norm.hpp"
#include "cuda/kernels/cholesky.hpp"
#include "cuda/kernels/convolution.hpp"
#include "cuda/kernels/filters.hpp"
#include "cuda/kernels/indexing.hpp"
#include "cuda/kernels/layer_norm.hpp"
#include "cuda/kernels/map.hpp"
#include "cuda/kernels/pooling.hpp"
#include "cuda/kernels/tensor_list.hpp"
#include "cuda/kernels/top_k.hpp"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): W is a template argument.
#define SIDELIGHT_CUDA_KERNELS_OF_WIDTH(X, W) \
  X(BatchNormInputGradient<W>) \
  X(LayerNorm<W>) \
  X(LayerNormInputGradient<W>) \
  X(Map<W>) \
  X(MaxPool<W>) \
  X(MaxPoolGradient<W>) \
  X(ScaleChannels<W>) \
  X(SumColumns<Elements<W>>) \
  X(SumColumns<GradientMoments<W>>) \
  X(SumColumns<LayerNormParameterTerms<W>>) \
  X(SumColumns<Moments<W>>)

#define SIDELIGHT_CUDA_KERNELS(X) \
  SIDELIGHT_CUDA_KERNELS_OF_WIDTH(X, 1) \
  SIDELIGHT_CUDA_KERNELS_OF_WIDTH(X, wide) \
  X(AdamUpdate) \
  X(AddPieces) \
  X(BlurAcross) \
  X(BlurDownAndFinish) \
  X(Cholesky) \
  X(ConvolutionInputGradient) \
  X(ConvolutionWeightShares) \
  X(Convolve) \
  X(FinishColumns<ExportSums>) \
  X(FinishColumns<FinishGradientMoments>) \
  X(FinishColumns<FinishMoments>) \
  X(FinishColumns<StoreSums>) \
  X(Gather<uint8_t>) \
  X(Gather<uint16_t>) \
  X(Gather<uint32_t>) \
  X(Gather<uint64_t>) \
  X(ImportSums<FinishGradientMoments>) \
  X(ImportSums<FinishMoments>) \
  X(InverseFromFactors) \
  X(MomentumUpdate) \
  X(RankTop) \
  X(Recolour) \
  X(ResizeAcross) \
  X(ResizeDown) \
  X(ScalesFromVariance) \
  X(ScatterAdd) \
  X(SelectTop) \
  X(Softmax) \
  X(SoftmaxGradient) \
  X(SquarePieces) \
  X(StageFilter) \
  X(SumColumns<GreyShares>) \
  X(SumRows) \
  X(UnstageFilter)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
