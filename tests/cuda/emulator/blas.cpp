// The functions of cuBLASLt that the backend calls: D = alpha op(A) op(B) + beta C + bias, column-major.
#include <cublasLt.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "fault.hpp"
#include "stream.hpp"
#include "strided.hpp"

using namespace sidelight::emulator;

struct cublasLtContext {};

namespace {

struct Layout {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  /// As [1, batch, row, column].
  Strided over(const void* data, int32_t operation = CUBLAS_OP_N) const {
    const Strided stored{data,
                         type == CUDA_R_16BF ? Element::bf16 : Element::f32,
                         {1, batch, rows, columns},
                         {0, batch_stride, 1, leading}};
    return operation == CUBLAS_OP_N ? stored : stored.permuted({0, 1, 3, 2});
  }
};

struct Product {
  int32_t operation_a = CUBLAS_OP_N;
  int32_t operation_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct Preference {
  uint64_t workspace_bytes = 0;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  /// Of A, B, C and D.
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};
};

/// The emulated algorithm makes use of all that the heuristic was promised.
struct Algorithm {
  uint64_t workspace_bytes;
  std::array<uint32_t, 4> alignments;
  std::array<int64_t, 3> sizes;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

template <typename T, typename Handle>
T& object(Handle handle) {
  require(handle != nullptr, "cuBLASLt was given a null descriptor");
  return *reinterpret_cast<T*>(handle);
}

template <typename T>
cublasStatus_t set(T& attribute, const void* value, size_t bytes) {
  require(bytes == sizeof attribute, "an attribute of cuBLASLt has {} bytes, not {}", sizeof attribute,
          bytes);
  std::memcpy(static_cast<void*>(&attribute), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t not_emulated(int attribute) {
  require(false, "cuBLASLt's attribute {} is not emulated", attribute);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

/// Returns m, n and k.
std::array<int64_t, 3> check_problem(const Product& product, const Layout& a, const Layout& b,
                                     const Layout& c, const Layout& d) {
  for (const Layout* layout : {&a, &b, &c, &d}) {
    require(layout->rows > 0 && layout->columns > 0 && layout->leading >= layout->rows,
            "a matrix has {} rows, {} columns and the leading dimension {}", layout->rows, layout->columns,
            layout->leading);
    require(layout->batch == d.batch && d.batch > 0, "the matrices differ in their batch counts");
  }
  require(d.batch <= 65535, "a batch of {} products is longer than a grid", d.batch);
  const bool is_f32 = a.type == CUDA_R_32F && d.type == CUDA_R_32F;
  const bool is_bf16 = a.type == CUDA_R_16BF && (d.type == CUDA_R_16BF || d.type == CUDA_R_32F);
  require(a.type == b.type && c.type == d.type && (is_f32 || is_bf16),
          "cuBLASLt has no product of these types");

  const Strided::Axes left = a.over(nullptr, product.operation_a).sizes;
  const Strided::Axes right = b.over(nullptr, product.operation_b).sizes;
  require(left[2] == d.rows && left[3] == right[2] && right[3] == d.columns && c.rows == d.rows &&
              c.columns == d.columns,
          "op(A) of {} by {} and op(B) of {} by {} do not make C and D of {} by {}", left[2], left[3],
          right[2], right[3], d.rows, d.columns);
  require(d.over(nullptr).is_injective(), "the matrices of D overlap each other");
  return {d.rows, d.columns, left[3]};
}

struct Operands {
  Strided a, b, c, d;
  float alpha, beta;
  Bytes workspace;
  /// A number for each row of D, in its type.
  std::optional<Strided> bias;
};

void multiply(const Operands& operands) {
  spoil(operands.workspace);
  const auto [one, batch, rows, columns] = operands.d.sizes;
  const int64_t depth = operands.a.sizes[3];
  const std::vector<float> a = operands.a.read();
  const std::vector<float> b = operands.b.permuted({0, 1, 3, 2}).read();
  std::vector<float> d = operands.beta != 0 ? operands.c.read() : std::vector<float>(operands.d.count());
  const std::vector<float> bias = operands.bias ? operands.bias->read() : std::vector<float>(rows);
  for (int64_t matrix = 0; matrix < batch; ++matrix) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const float sum =
            dot(&a[(matrix * rows + row) * depth], &b[(matrix * columns + column) * depth], depth);
        float& result = d[(matrix * rows + row) * columns + column];
        result = operands.alpha * sum + operands.beta * result + bias[row];
      }
    }
  }
  operands.d.write(d);
}

void check_addresses(const Operands& operands, const Algorithm& algorithm) {
  const std::array matrices{&operands.a, &operands.b, &operands.c, &operands.d};
  for (int index = 0; index < 4; ++index) {
    const Strided& matrix = *matrices[index];
    if (&matrix != &operands.c || operands.beta != 0) {
      require_on_device(matrix.extent(), "a matrix");
      require(!overlap(matrix.extent(), operands.workspace), "a matrix overlaps the workspace");
    }
    require(is_aligned(matrix.data, algorithm.alignments[index]),
            "{} lacks the alignment of {} bytes that the heuristic was promised", "ABCD"[index],
            algorithm.alignments[index]);
  }
  require(operands.c.data != operands.d.data || operands.c.strides == operands.d.strides,
          "C and D are one matrix with two layouts");
  require(!overlap(operands.d.extent(), operands.a.extent()) &&
              !overlap(operands.d.extent(), operands.b.extent()),
          "D overlaps A or B");
  require_on_device(operands.workspace, "cuBLASLt's workspace");
  require(
      operands.workspace.size() >= algorithm.workspace_bytes && is_aligned(operands.workspace.data(), 256),
      "cuBLASLt's workspace is too small, or not aligned to 256 bytes");
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names are not in our style.

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  require_no_capture("cublasLtCreate");
  *handle = new cublasLtContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion() {
  return CUBLAS_VERSION;
}

const char* cublasLtGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? "success" : "failure";
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  *layout = reinterpret_cast<cublasLtMatrixLayout_t>(
      new Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete &object<Layout>(layout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
      return set(object<Layout>(layout).batch, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
      return set(object<Layout>(layout).batch_stride, value, bytes);
    default:
      return not_emulated(attribute);
  }
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  require(compute == CUBLAS_COMPUTE_32F && scale == CUDA_R_32F,
          "only sums and scales in float32 are emulated");
  *product = reinterpret_cast<cublasLtMatmulDesc_t>(new Product);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) {
  delete &object<Product>(product);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              size_t bytes) {
  auto& product = object<Product>(handle);
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA:
      return set(product.operation_a, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB:
      return set(product.operation_b, value, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
      return set(product.epilogue, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
      return set(product.bias, value, bytes);
    default:
      return not_emulated(attribute);
  }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  *preference = reinterpret_cast<cublasLtMatmulPreference_t>(new Preference);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  delete &object<Preference>(preference);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  auto& preference = object<Preference>(handle);
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES:
      return set(preference.workspace_bytes, value, bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK:
      return set(preference.reduction_schemes, value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
      return set(preference.alignments[attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES], value, bytes);
    default:
      return not_emulated(attribute);
  }
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t product_handle,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference_handle, int requested,
                                              cublasLtMatmulHeuristicResult_t results[], int* returned) {
  require(handle != nullptr && requested > 0, "the heuristic needs a handle, and room for a result");
  const auto& product = object<Product>(product_handle);
  const auto& preference = object<Preference>(preference_handle);
  const Algorithm algorithm{.workspace_bytes = std::min<uint64_t>(preference.workspace_bytes, 1024),
                            .alignments = preference.alignments,
                            .sizes = check_problem(product, object<Layout>(a), object<Layout>(b),
                                                   object<Layout>(c), object<Layout>(d))};
  results[0] = {.workspaceSize = algorithm.workspace_bytes, .state = CUBLAS_STATUS_SUCCESS};
  std::memcpy(&results[0].algo, &algorithm, sizeof(algorithm));
  *returned = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product_handle, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* chosen, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  require(handle != nullptr && chosen != nullptr, "a product needs a handle and the heuristic's algorithm");
  const auto& product = object<Product>(product_handle);
  Algorithm algorithm{};
  std::memcpy(static_cast<void*>(&algorithm), chosen, sizeof(algorithm));
  require(algorithm.sizes == check_problem(product, object<Layout>(a_layout), object<Layout>(b_layout),
                                           object<Layout>(c_layout), object<Layout>(d_layout)),
          "the algorithm was chosen for another product");
  Operands operands{.a = object<Layout>(a_layout).over(a, product.operation_a),
                    .b = object<Layout>(b_layout).over(b, product.operation_b),
                    .c = object<Layout>(c_layout).over(c),
                    .d = object<Layout>(d_layout).over(d),
                    .alpha = *static_cast<const float*>(alpha),
                    .beta = *static_cast<const float*>(beta),
                    .workspace = bytes_at(workspace, workspace_bytes)};
  if (product.epilogue != CUBLASLT_EPILOGUE_DEFAULT) {
    require(product.epilogue == CUBLASLT_EPILOGUE_BIAS, "only the bias epilogue is emulated");
    const Layout& result = object<Layout>(d_layout);
    operands.bias = Layout{result.type, result.rows, 1, result.rows}.over(product.bias);
    require_on_device(operands.bias->extent(), "the bias");
    require(is_aligned(product.bias, 16) && !overlap(operands.bias->extent(), operands.workspace),
            "the bias is not aligned, or overlaps the workspace");
  }
  check_addresses(operands, algorithm);
  stream_of(stream).launch([operands] { multiply(operands); });
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
