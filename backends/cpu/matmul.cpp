// matmul and its fused forms. What our own product does not take is one oneDNN primitive.
#include <algorithm>

#include "cpu/kernels.hpp"
#include "cpu/onednn.hpp"
#include "cpu/product/product.hpp"

namespace sidelight::cpu {
namespace {

dnnl::memory::desc describe(const dnnl::memory::dims& stack, DType dtype, bool is_transposed = false) {
  using Type = dnnl::memory::data_type;
  using Tag = dnnl::memory::format_tag;
  return {stack, dtype == DType::bf16 ? Type::bf16 : Type::f32, is_transposed ? Tag::acb : Tag::abc};
}

/// A stack of matrices, as the product sees it.
dnnl::memory::desc describe_operand(const TensorType& type, bool is_transposed) {
  const int64_t rows = type.shape[type.rank() - 2];
  const int64_t columns = type.shape.back();
  const int64_t matrices = type.elements() / (rows * columns);
  return is_transposed ? describe({matrices, columns, rows}, type.dtype, true)
                       : describe({matrices, rows, columns}, type.dtype);
}

Kernel onednn_product(const OpCall& call) {
  std::unordered_map<int, dnnl::memory> operands;
  const auto add_operand = [&](int role, const dnnl::memory::desc& layout) {
    return operands[role] = dnnl::memory(layout, engine(), nullptr);
  };
  const dnnl::memory::desc a = describe_operand(call.inputs[0], call.flag("transpose_a"));
  const dnnl::memory::desc b = describe_operand(call.inputs[1], call.flag("transpose_b"));
  const dnnl::memory::dims result{a.get_dims()[0], a.get_dims()[1], b.get_dims()[2]};
  std::vector<dnnl::memory> inputs{add_operand(DNNL_ARG_SRC, a), add_operand(DNNL_ARG_WEIGHTS, b)};

  dnnl::memory::desc bias;
  dnnl::post_ops later;
  for (size_t input = 2; input < call.inputs.size(); ++input) {
    const TensorType& term = call.inputs[input];
    const bool is_by_column = term.rank() == 1;
    const dnnl::memory::desc layout =
        describe(is_by_column ? dnnl::memory::dims{1, 1, result[2]} : result, term.dtype);
    if (is_by_column && input == 2) {
      bias = layout;
      inputs.push_back(add_operand(DNNL_ARG_BIAS, bias));
    } else {
      inputs.push_back(add_operand(DNNL_ARG_ATTR_MULTIPLE_POST_OP(later.len()) | DNNL_ARG_SRC_1, layout));
      later.append_binary(is_by_column ? dnnl::algorithm::binary_mul : dnnl::algorithm::binary_add, layout);
    }
  }
  if (call.op == "matmul_gelu") {
    later.append_eltwise(dnnl::algorithm::eltwise_gelu_erf, 0, 0);
  }
  dnnl::primitive_attr attributes = primitive_attributes();
  attributes.set_post_ops(later);
  const dnnl::matmul::primitive_desc description(engine(), a, b, bias,
                                                 describe(result, call.outputs[0].dtype), attributes);
  add_operand(DNNL_ARG_DST, description.dst_desc());
  add_operand(DNNL_ARG_SCRATCHPAD, description.scratchpad_desc());

  const auto run = [primitive = dnnl::matmul(description), stream = dnnl::stream(engine()), operands,
                    inputs](const Arguments& arguments) {
    for (size_t input = 0; input < inputs.size(); ++input) {
      inputs[input].set_data_handle(const_cast<void*>(arguments.inputs[input]));
    }
    operands.at(DNNL_ARG_DST).set_data_handle(arguments.outputs[0]);
    operands.at(DNNL_ARG_SCRATCHPAD).set_data_handle(arguments.workspace);
    primitive.execute(stream, operands);
  };
  return {run, description.scratchpad_desc().get_size()};
}

/// A single product is one of the passes of a 1x1 convolution, unless both operands are transposed.
Kernel product(const OpCall& call) {
  const TensorType& a = call.inputs[0];
  const TensorType& result = call.outputs[0];
  const bool is_a_transposed = call.flag("transpose_a");
  const bool is_b_transposed = call.flag("transpose_b");
  const ConvPass pass = is_a_transposed   ? ConvPass::grad_weight
                        : is_b_transposed ? ConvPass::forward
                                          : ConvPass::grad_input;
  const ConvShape shape{.width = a.shape[0],
                        .in_channels = is_b_transposed ? a.shape[1] : result.shape.back(),
                        .out_channels = is_b_transposed ? result.shape.back() : a.shape[1],
                        .kernel_height = 1,
                        .kernel_width = 1,
                        .padding = 0,
                        .dtype = a.dtype,
                        .finish = FinishInputs(call),
                        .weight_dtype = a.dtype,
                        .result_dtype = result.dtype};
  const bool is_a_pass =
      a.rank() == 2 && (!is_a_transposed || (!is_b_transposed && result.dtype == DType::f32));
  // bf16 weights are packed in pairs, as they lie.
  const bool has_pairs = a.dtype == DType::f32 || a.shape[1] % 2 == 0;
  return is_a_pass && has_pairs && product_pays(shape, pass) ? as_product(shape, pass) : onednn_product(call);
}

bool has_bf16_operands_and_f32_bias(const OpCall& call) {
  const auto is_bf16_bias = [](const TensorType& input) {
    return input.rank() == 1 && input.dtype == DType::bf16;
  };
  return call.inputs[0].dtype == DType::bf16 && call.inputs[1].dtype == DType::bf16 &&
         std::ranges::none_of(call.inputs, is_bf16_bias);
}

}  // namespace

void add_product_kernels(KernelTable& kernels, Bf16Rules& bf16) {
  for (const char* op : {"matmul", "matmul_add", "matmul_gelu", "matmul_scale_add"}) {
    kernels[op] = product;
    bf16[op] = has_bf16_operands_and_f32_bias;
  }
}

}  // namespace sidelight::cpu
