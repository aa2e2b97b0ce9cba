#include "cuda/kernels/cholesky.hpp"
#include "cuda/lowering/library_calls.hpp"
#include "cuda/lowering/mapping.hpp"

namespace sidelight::cuda {
namespace {

/// Read as column-major, a row-major matrix is its own transpose.
BlasMatrix column_major(const TensorType& type, bool is_transposed) {
  return {type.dtype, type.shape[type.rank() - 1], type.shape[type.rank() - 2], is_transposed};
}

/// A bias or an addend, in the result's type. It is converted in the workspace if it has another.
class Term {
 public:
  Term(const OpCall& call, size_t input, Workspace& workspace) : input_(input) {
    const TensorType& given = call.inputs[input];
    if (const TensorType wanted{call.outputs[0].dtype, given.shape}; wanted != given) {
      conversion_ = Mapping::copy(given.shape, dense_view(wanted), dense_view(given));
      place_ = workspace.add_bytes(wanted.bytes());
    }
  }

  const void* ready(const Stream& stream, const Arguments& arguments) const {
    if (!conversion_) {
      return arguments.inputs[input_];
    }
    (*conversion_)(stream, place_.in<void>(arguments), arguments.inputs[input_]);
    return place_.in<void>(arguments);
  }

 private:
  size_t input_;
  std::optional<Mapping> conversion_;
  Workspace::Part place_;
};

/// Also matmul_add, whose terms cuBLASLt adds as it stores the result.
Kernel matmul(Gpu& gpu, const OpCall& call) {
  Workspace workspace;
  std::optional<Term> bias;
  std::optional<Term> addend;
  for (size_t input = 2; input < call.inputs.size(); ++input) {
    (call.inputs[input].rank() == 1 ? bias : addend).emplace(call, input, workspace);
  }
  BlasProduct product = product_for(call.inputs[0], call.flag("transpose_a"), call.inputs[1],
                                    call.flag("transpose_b"), call.outputs[0].dtype);
  product.has_c = addend.has_value();
  product.has_bias = bias.has_value();
  const BlasPlan plan = gpu.blas.plan(product);
  const Workspace::Part for_blas = workspace.add_bytes(plan.workspace_bytes);
  const auto run = [=, &gpu](const Arguments& arguments) {
    plan.run({arguments.inputs[1], arguments.inputs[0], arguments.outputs[0], for_blas.in<void>(arguments),
              addend ? addend->ready(gpu.stream, arguments) : nullptr,
              bias ? bias->ready(gpu.stream, arguments) : nullptr});
  };
  return {run, workspace.bytes(), {.name = "cuBLASLt"}};
}

bool has_bf16_operands(const OpCall& call) {
  return call.inputs[0].dtype == DType::bf16 && call.inputs[1].dtype == DType::bf16;
}

Kernel log_determinant(Gpu& gpu, const OpCall& call) {
  const int64_t size = call.inputs[0].shape[0];
  Workspace workspace;
  const Workspace::Part reduced = workspace.add_bytes(size * size * sizeof(double));
  const Workspace::Part inverse_factor = workspace.add_bytes(size * size * sizeof(double));
  const auto run = [=, &gpu](const Arguments& arguments) {
    const CholeskyFactors factors{size, reduced.in<double>(arguments), inverse_factor.in<double>(arguments)};
    gpu.stream.launch(Cholesky{arguments.input(0), factors, arguments.output(0)}, {1});
    gpu.stream.launch_threads(InverseFromFactors{factors, arguments.output(1)}, size * size);
  };
  return {run, workspace.bytes()};
}

}  // namespace

// The transpose of a product is the product of the transposes the other way round.
BlasProduct product_for(const TensorType& a, bool transpose_a, const TensorType& b, bool transpose_b,
                        DType result) {
  const BlasMatrix first = column_major(b, transpose_b);
  const BlasMatrix second = column_major(a, transpose_a);
  return {
      .batch = a.elements() / (second.rows * second.columns),
      .a = first,
      .b = second,
      .d = {result, transpose_b ? first.columns : first.rows, transpose_a ? second.rows : second.columns}};
}

void add_matrices(LoweringTable& table) {
  table["matmul"] = table["matmul_add"] = {matmul, has_bf16_operands};
  table["log_determinant"] = {log_determinant};
}

}  // namespace sidelight::cuda
