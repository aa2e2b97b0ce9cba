// Every kernel, for the file that has defined launch().
#pragma once

#include "cuda/kernels/augment.hpp"
#include "cuda/kernels/batch_norm.hpp"
#include "cuda/kernels/cholesky.hpp"
#include "cuda/kernels/columns.hpp"
#include "cuda/kernels/convolution.hpp"
#include "cuda/kernels/filters.hpp"
#include "cuda/kernels/indexing.hpp"
#include "cuda/kernels/layer_norm.hpp"
#include "cuda/kernels/map.hpp"
#include "cuda/kernels/pooling.hpp"
#include "cuda/kernels/rows.hpp"
#include "cuda/kernels/tensor_list.hpp"
#include "cuda/kernels/top_k.hpp"
