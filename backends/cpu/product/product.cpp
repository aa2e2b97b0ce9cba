// matmul and matmul_add. What neither of our own products takes is one oneDNN primitive.
#include <algorithm>

#include "cpu/kernels.hpp"
#include "cpu/onednn.hpp"
#include "cpu/product/blocked_product.hpp"
#include "cpu/product/streamed_product.hpp"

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
  dnnl::post_ops additions;
  for (size_t input = 2; input < call.inputs.size(); ++input) {
    const TensorType& term = call.inputs[input];
    if (term.rank() == 1) {
      bias = describe({1, 1, result[2]}, term.dtype);
      inputs.push_back(add_operand(DNNL_ARG_BIAS, bias));
    } else {
      additions.append_binary(dnnl::algorithm::binary_add, describe(result, term.dtype));
      inputs.push_back(
          add_operand(DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, describe(result, term.dtype)));
    }
  }
  dnnl::primitive_attr attributes = primitive_attributes();
  attributes.set_post_ops(additions);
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

Kernel product(const OpCall& call) {
  for (const auto own_product : {streamed_product, blocked_product}) {
    if (const std::optional<Kernel> kernel = own_product(call)) {
      return *kernel;
    }
  }
  return onednn_product(call);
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
  for (const char* op : {"matmul", "matmul_add"}) {
    kernels[op] = product;
    bf16[op] = has_bf16_operands_and_f32_bias;
  }
}

}  // namespace sidelight::cpu
