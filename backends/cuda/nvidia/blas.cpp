#include "cuda/nvidia/blas.hpp"

#include <cublasLt.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "cuda/nvidia/limits.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cuda {
namespace {

/// What NVIDIA recommends for Hopper and later.
constexpr uint64_t largest_workspace = uint64_t{32} << 20;

void check(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw Error("cuBLAS failed to {}: {}", action, cublasLtGetStatusString(status));
  }
}

template <typename Handle>
auto owned(Handle handle, cublasStatus_t (*destroy)(Handle)) {
  return std::shared_ptr<std::remove_pointer_t<Handle>>(handle, destroy);
}

auto describe_matrix(const BlasMatrix& matrix, int64_t batch) {
  if (matrix.rows > largest_index || matrix.columns > largest_index) {
    throw Error("cuBLAS takes no matrix of {} x {}", matrix.rows, matrix.columns);
  }
  cublasLtMatrixLayout_t layout = nullptr;
  check(cublasLtMatrixLayoutCreate(&layout, matrix.dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_32F,
                                   matrix.rows, matrix.columns, /*ld=*/matrix.rows),
        "describe a matrix");
  auto result = owned(layout, cublasLtMatrixLayoutDestroy);
  if (batch > 1) {
    const auto count = static_cast<int32_t>(batch);
    const int64_t stride = matrix.rows * matrix.columns;
    check(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count),
          "describe a stack");
    check(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                           sizeof stride),
          "describe a stack");
  }
  return result;
}

auto describe_operation(const BlasProduct& product) {
  cublasLtMatmulDesc_t operation = nullptr;
  check(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F), "describe a product");
  auto result = owned(operation, cublasLtMatmulDescDestroy);
  const auto set_transpose = [&](cublasLtMatmulDescAttributes_t attribute, const BlasMatrix& matrix) {
    const int32_t value = matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    check(cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value), "describe a product");
  };
  set_transpose(CUBLASLT_MATMUL_DESC_TRANSA, product.a);
  set_transpose(CUBLASLT_MATMUL_DESC_TRANSB, product.b);
  if (product.has_bias) {
    const uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    check(
        cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue),
        "describe a bias");
  }
  return result;
}

size_t bytes_of(const BlasMatrix& matrix) {
  return matrix.rows * matrix.columns * size_of(matrix.dtype);
}

/// What the start of every matrix in the stack is a multiple of.
uint32_t alignment_of(const BlasMatrix& matrix, int64_t batch) {
  return batch > 1 ? std::gcd(bytes_of(matrix), tensor_alignment) : tensor_alignment;
}

auto describe_preference(const BlasProduct& product) {
  cublasLtMatmulPreference_t preference = nullptr;
  check(cublasLtMatmulPreferenceCreate(&preference), "describe a search");
  auto result = owned(preference, cublasLtMatmulPreferenceDestroy);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value),
          "describe a search");
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, largest_workspace);
  // The other ways to join partial sums round them to the output's type.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(product.a, product.batch));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(product.b, product.batch));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(product.d, product.batch));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(product.d, product.batch));
  return result;
}

}  // namespace

Blas::Blas(cudaStream_t stream) : stream_(stream) {
  cublasLtHandle_t handle = nullptr;
  check(cublasLtCreate(&handle), "start");
  handle_ = owned(handle, cublasLtDestroy);
}

std::string Blas::version() {
  const size_t version = cublasLtGetVersion();
  return fmt::format("cuBLAS {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

BlasPlan Blas::plan(const BlasProduct& product) const {
  if (product.batch <= most_grid_rows) {
    return plan_one_call(product);
  }
  // Each part then starts as aligned as the whole.
  constexpr auto part = static_cast<int64_t>(most_grid_rows / tensor_alignment * tensor_alignment);
  const auto plan_for = [&](int64_t batch) {
    return plan_one_call({batch, product.a, product.b, product.d});
  };
  const BlasPlan whole_part = plan_for(part);
  const BlasPlan last_part = plan_for((product.batch - 1) % part + 1);
  const auto run = [=](const BlasAddresses& at) {
    for (int64_t first = 0; first < product.batch; first += part) {
      const BlasPlan& next = first + part < product.batch ? whole_part : last_part;
      next.run({static_cast<const std::byte*>(at.a) + first * bytes_of(product.a),
                static_cast<const std::byte*>(at.b) + first * bytes_of(product.b),
                static_cast<std::byte*>(at.d) + first * bytes_of(product.d), at.workspace});
    }
  };
  return {run, std::max(whole_part.workspace_bytes, last_part.workspace_bytes)};
}

BlasPlan Blas::plan_one_call(const BlasProduct& product) const {
  const auto operation = describe_operation(product);
  const auto a_layout = describe_matrix(product.a, product.batch);
  const auto b_layout = describe_matrix(product.b, product.batch);
  const auto d_layout = describe_matrix(product.d, product.batch);

  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      handle_.get(), operation.get(), a_layout.get(), b_layout.get(), d_layout.get(), d_layout.get(),
      describe_preference(product).get(), 1, &best, &found);
  if (status != CUBLAS_STATUS_SUCCESS || found == 0) {
    throw Error("cuBLAS has no algorithm for {} {} products of {} x {} and {} x {} ({})", product.batch,
                name_of(product.a.dtype), product.a.rows, product.a.columns, product.b.rows,
                product.b.columns, cublasLtGetStatusString(status));
  }
  const auto run = [=, handle = handle_, stream = stream_](const BlasAddresses& at) {
    if (product.has_bias) {
      check(cublasLtMatmulDescSetAttribute(operation.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                           static_cast<const void*>(&at.bias), sizeof at.bias),
            "give a bias");
    }
    const float one = 1;
    const float beta = product.has_c ? 1 : 0;
    check(cublasLtMatmul(handle.get(), operation.get(), &one, at.a, a_layout.get(), at.b, b_layout.get(),
                         &beta, product.has_c ? at.c : at.d, d_layout.get(), at.d, d_layout.get(), &best.algo,
                         at.workspace, best.workspaceSize, stream),
          "multiply");
  };
  return {run, best.workspaceSize};
}

}  // namespace sidelight::cuda
