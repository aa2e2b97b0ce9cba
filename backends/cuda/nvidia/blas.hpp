#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>

#include "graph/types.hpp"

struct cublasLtContext;

namespace sidelight::cuda {

/// A stack of dense column-major matrices, as stored.
struct BlasMatrix {
  DType dtype;
  int64_t rows;
  int64_t columns;
  bool is_transposed = false;
};

/// d = op(a) op(b) + c + bias, for each of `batch` matrices, summed in f32.
struct BlasProduct {
  int64_t batch;
  BlasMatrix a;
  BlasMatrix b;
  BlasMatrix d;
  /// Both have d's type. The bias has a number for each of d's rows, and c may be d itself.
  bool has_c = false;
  bool has_bias = false;
};

/// Each is a multiple of 256.
struct BlasAddresses {
  const void* a;
  const void* b;
  void* d;
  void* workspace;
  const void* c = nullptr;
  const void* bias = nullptr;
};

struct BlasPlan {
  std::function<void(const BlasAddresses&)> run;
  size_t workspace_bytes;
};

/// cuBLASLt. Its f32 products never use TF32.
class Blas {
 public:
  explicit Blas(cudaStream_t stream);

  static std::string version();
  /// A long stack takes several calls, and can have neither c nor a bias.
  BlasPlan plan(const BlasProduct& product) const;

 private:
  BlasPlan plan_one_call(const BlasProduct& product) const;

  std::shared_ptr<cublasLtContext> handle_;
  cudaStream_t stream_;
};

}  // namespace sidelight::cuda
