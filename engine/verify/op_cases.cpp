#include "verify/op_cases.hpp"

#include <algorithm>

namespace sidelight {
namespace {

using In = const Tensors&;

OpCase of(std::string name, std::vector<Shape> shapes, Tensor (*formula)(In)) {
  return {std::move(name), std::move(shapes), [formula](In x, CaseInputs&) { return formula(x); }};
}

Tensor positive(const Tensor& x) {
  return square(x) + 0.5;
}

Tensor product(In x, bool transpose_a, bool transpose_b) {
  return apply_op("matmul", x, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}})[0];
}

Tensor normalized(In x) {
  return batch_norm(x[0], x[1], x[2]).output;
}

Tensor row_normalized(In x) {
  return layer_norm(x[0], x[1], x[2]);
}

/// Seeded indices below `rows`, with repeats.
Tensor random_rows(CaseInputs& on, const Shape& shape, int64_t rows) {
  Random random(0, "rows");
  Numbers indices(element_count(shape));
  for (double& index : indices) {
    index = static_cast<double>(random.below(rows));
  }
  return on.index_input(shape, indices);
}

OpCase gather_of_rows(std::string name, const Shape& x, const Shape& indices) {
  return {std::move(name), {x}, [indices](In in, CaseInputs& on) {
            return gather(in[0], 1, random_rows(on, indices, in[0].size(1)));
          }};
}

std::vector<OpCase> arithmetic_cases() {
  return {
      of("affine", {{3, 4}}, [](In x) { return 2.5 * x[0] - 1; }),
      of("exp", {{3, 4}}, [](In x) { return exp(x[0]); }),
      of("log", {{3, 4}}, [](In x) { return log(positive(x[0])); }),
      of("sqrt", {{3, 4}}, [](In x) { return sqrt(positive(x[0])); }),
      of("relu", {{3, 7}}, [](In x) { return relu(x[0]); }),
      of("gelu", {{3, 7}}, [](In x) { return gelu(2 * x[0]); }),
      of("clamp", {{3, 7}}, [](In x) { return clamp(x[0], -0.5, 0.7); }),
      of("add", {{2, 3, 4}, {4}}, [](In x) { return x[0] + x[1]; }),
      of("add of scalars", {{}, {1}}, [](In x) { return x[0] + x[1]; }),
      of("subtract", {{3, 1}, {1, 4}}, [](In x) { return x[0] - x[1]; }),
      of("multiply", {{2, 1, 4}, {3, 1}}, [](In x) { return x[0] * x[1]; }),
      of("multiply by itself", {{5}}, [](In x) { return x[0] * x[0]; }),
      of("divide", {{}, {3, 4}}, [](In x) { return x[0] / positive(x[1]); }),
      of("equal", {{3, 4}}, [](In x) { return x[0] * equal(relu(x[0]), x[0]); }),
      of("relu_grad", {{3, 4}, {3, 4}}, [](In x) { return apply_op("relu_grad", x)[0]; }),
      of("sum of all", {{2, 3, 4}}, [](In x) { return sum(x[0]); }),
      of("sum of a middle axis", {{2, 3, 4}}, [](In x) { return sum(x[0], 1); }),
      of("mean of the last axis", {{2, 3, 4}}, [](In x) { return mean(x[0], -1, true); }),
      of("softmax", {{3, 5}}, [](In x) { return softmax(x[0]); }),
      of("log_softmax", {{2, 3, 5}}, [](In x) { return log_softmax(x[0]); }),
      of("squared_norm", {{3, 2}, {5}}, [](In x) { return apply_op("squared_norm", x)[0]; }),
      of("unit", {{3, 5}}, [](In x) { return unit(x[0]); }),
      of("a gradient of a gradient", {{3, 4}}, [](In x) { return grad(sum(exp(x[0]) * x[0]), x)[0]; }),
  };
}

std::vector<OpCase> layout_cases() {
  return {
      of("copy", {{3, 4}}, [](In x) { return apply_op("copy", x)[0]; }),
      of("reshape", {{3, 4}}, [](In x) { return reshape(x[0], {2, -1, 3}); }),
      of("broadcast", {{3, 1}}, [](In x) { return broadcast(x[0], {2, 3, 4}); }),
      of("permute", {{2, 3, 4}}, [](In x) { return permute(x[0], {2, 0, 1}); }),
      of("slice", {{3, 8, 2}}, [](In x) { return slice(x[0], 1, 1, 7, 2); }),
      of("unslice", {{2, 3}},
         [](In x) {
           return apply_op("unslice", x,
                           {{"axis", 1}, {"start", 1}, {"stop", 6}, {"step", 2}, {"size", 7}})[0];
         }),
      of("diagonal", {{4, 4}}, [](In x) { return diagonal(x[0]); }),
      of("concat", {{2, 3}, {2, 1}}, [](In x) { return sl::concat({x[0], x[1], x[0]}, -1); }),
      of("top_k", {{3, 9}}, [](In x) { return top_k(x[0], 4).values; }),
      of("top_k of the whole axis", {{3, 9}}, [](In x) { return top_k(x[0], 9).values; }),
      of("top_k of one", {{2, 3, 9}}, [](In x) { return top_k(x[0], 1).values; }),
      gather_of_rows("gather of each image's tokens", {2, 5, 3}, {2, 4, 1}),
      gather_of_rows("gather of the same tokens", {2, 5, 3}, {1, 4, 1}),
      gather_of_rows("gather of parts of rows", {2, 5, 2, 3}, {1, 4, 2, 1}),
      {"gather of rows shared along one of two leading axes",
       {{2, 3, 4, 2}},
       [](In x, CaseInputs& on) { return gather(x[0], 2, random_rows(on, {2, 1, 3, 1}, 4)); }},
      {"gather of rows",
       {{4, 3}},
       [](In x, CaseInputs& on) { return gather(x[0], 0, on.index_input({3, 1}, {2, 0, 2})); }},
      {"gather in each row",
       {{2, 4}},
       [](In x, CaseInputs& on) { return gather(x[0], 1, on.index_input({2, 2}, {3, 1, 0, 0})); }},
      {"scatter_add",
       {{2, 3, 2}},
       [](In x, CaseInputs& on) {
         return scatter_add(x[0], 1, on.index_input({2, 3, 1}, {4, 0, 4, 1, 2, 3}), 5);
       }},
  };
}

std::vector<OpCase> network_cases() {
  return {
      of("matmul", {{3, 4}, {4, 5}}, [](In x) { return product(x, false, false); }),
      of("matmul, a transposed", {{4, 3}, {4, 5}}, [](In x) { return product(x, true, false); }),
      of("matmul, b transposed", {{3, 4}, {5, 4}}, [](In x) { return product(x, false, true); }),
      of("matmul of stacks, both transposed", {{2, 2, 4, 3}, {2, 2, 5, 4}},
         [](In x) { return product(x, true, true); }),
      of("matmul of vectors", {{4, 1}, {1, 4}}, [](In x) { return product(x, true, true); }),
      of("linear on tokens", {{2, 3, 4}, {5, 4}}, [](In x) { return linear(x[0], x[1]); }),
      of("log_determinant", {{4, 9}, {4, 4}},
         [](In x) { return log_determinant(matmul(x[0], transpose(x[0])) + 0.1 * x[1]); }),
      of("conv2d", {{2, 5, 4, 3}, {4, 3, 3, 3}}, [](In x) { return conv2d(x[0], x[1], 1, 1); }),
      of("conv2d, strided and oblong", {{2, 6, 5, 2}, {3, 2, 2, 3}},
         [](In x) { return conv2d(x[0], x[1], 2, 0); }),
      of("conv2d, grouped", {{1, 4, 4, 4}, {6, 2, 3, 3}}, [](In x) { return conv2d(x[0], x[1], 2, 1, 2); }),
      of("conv2d, depthwise", {{2, 2, 3, 3}, {3, 1, 7, 7}}, [](In x) { return conv2d(x[0], x[1], 1, 3, 3); }),
      of("conv2d, patches with a remainder", {{1, 9, 11, 2}, {3, 2, 4, 4}},
         [](In x) { return conv2d(x[0], x[1], 4, 0); }),
      of("max_pool2d", {{2, 5, 6, 3}}, [](In x) { return max_pool2d(x[0], 3, 2, 1); }),
      of("global_average_pool", {{2, 3, 2, 4}}, [](In x) { return global_average_pool(x[0]); }),
      of("batch_norm of maps", {{3, 2, 3, 5}, {5}, {5}}, normalized),
      of("batch_norm of rows", {{6, 3}, {3}, {3}}, normalized),
      of("layer_norm of tokens", {{2, 3, 5}, {5}, {5}}, row_normalized),
      of("layer_norm of one row", {{19}, {19}, {19}}, row_normalized),
      of("attention", {{2, 5, 18}}, [](In x) { return attention(x[0], 2); }),
      of("attention with heads of one number", {{1, 3, 6}}, [](In x) { return attention(x[0], 2); }),
      of("attention to one token", {{2, 1, 12}}, [](In x) { return attention(x[0], 1); }),
  };
}

}  // namespace

std::vector<OpCase> small_op_cases() {
  std::vector<OpCase> cases = arithmetic_cases();
  for (const std::vector<OpCase>& more : {layout_cases(), network_cases()}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  return cases;
}

std::vector<OpCase> large_op_cases() {
  return {
      of("elementwise", {{301, 101}, {101}, {301, 1}}, [](In x) { return exp(0.3 * x[0]) * x[1] - x[2]; }),
      of("sum of all", {{301, 101}}, [](In x) { return sum(square(x[0])); }),
      of("sum of rows", {{301, 101}}, [](In x) { return sum(x[0], 1); }),
      of("sum of columns", {{3, 41, 301}}, [](In x) { return sum(x[0], 1); }),
      of("softmax", {{61, 131}}, [](In x) { return softmax(x[0]) + log_softmax(x[0]); }),
      of("layout", {{31, 33, 37}},
         [](In x) { return sl::concat({permute(slice(x[0], 2, 1, 34), {0, 2, 1}), x[0]}, 2); }),
      of("top_k", {{41, 701}}, [](In x) { return top_k(x[0], 200).values; }),
      of("top_k with ties", {{5, 301}}, [](In x) { return top_k(clamp(x[0], -1, 1) + 0 * x[0], 99).values; }),
      of("top_k of the whole axis, with ties", {{99, 196}},
         [](In x) { return top_k(clamp(x[0], -1, 1) + 0 * x[0], 196).values; }),
      of("top_k of one", {{99, 301}}, [](In x) { return top_k(x[0], 1).values; }),
      gather_of_rows("gather of each image's tokens", {7, 65, 67}, {7, 59, 1}),
      gather_of_rows("gather of the same tokens", {7, 65, 67}, {1, 80, 1}),
      of("a bias on tokens", {{9, 65, 50}, {50}}, [](In x) { return x[0] + x[1]; }),
      of("a position for each token", {{9, 65, 50}, {1, 65, 50}}, [](In x) { return x[0] + x[1]; }),
      of("linear on tokens", {{9, 65, 48}, {144, 48}}, [](In x) { return linear(x[0], x[1]); }),
      of("softmax of long, sharp rows", {{3, 9001}},
         [](In x) { return softmax(30 * x[0]) + 0.01 * log_softmax(30 * x[0]); }),
      of("max_pool2d", {{5, 17, 16, 21}}, [](In x) { return max_pool2d(x[0], 3, 2, 1); }),
      of("batch_norm, narrow", {{7, 37, 37, 3}, {3}, {3}}, normalized),
      of("batch_norm, wide", {{203, 131}, {131}, {131}}, normalized),
      of("gelu", {{301, 101}}, [](In x) { return gelu(3 * x[0]); }),
      of("layer_norm, narrow", {{7, 701, 6}, {6}, {6}}, row_normalized),
      of("layer_norm, wide and off centre", {{203, 391}, {391}, {391}},
         [](In x) { return row_normalized({x[0] + 20, x[1], x[2]}); }),
      fused(of("attention, few tokens", {{5, 17, 192}}, [](In x) { return attention(x[0], 4); })),
      of("attention, several blocks of keys", {{1, 197, 384}}, [](In x) { return attention(x[0], 2); }),
      of("attention, heads wider than a panel", {{1, 70, 510}}, [](In x) { return attention(x[0], 2); }),
      fused(of("attention, sharp", {{2, 130, 24}}, [](In x) { return attention(3 * x[0], 1); })),
      of("a residual block", {{9, 16, 16, 16}, {16}, {16}, {16, 16, 3, 3}},
         [](In x) {
           return relu(normalized({conv2d(x[0], x[3], 1, 1), 0.1 * x[1], 0.1 * x[2] + 5}) + x[0]);
         }),
  };
}

Tensor CaseInputs::add(const std::string& name, const HostTensor& value) {
  values[name] = value;
  return tracer.input(name, value.type());
}

Tensor CaseInputs::index_input(const Shape& shape, const Numbers& indices) {
  return add("indices " + std::to_string(values.size()), {{DType::i64, shape}, indices});
}

NamedTensors trace_case(const OpCase& op_case, Tracer& tracer, int64_t draw) {
  Random random(draw, op_case.name);
  CaseInputs all{tracer};
  Tensors inputs;
  for (const Shape& shape : op_case.shapes) {
    inputs.push_back(all.add("x" + std::to_string(inputs.size()),
                             normal_tensor(shape, random).converted_to(tracer.real())));
  }
  const Tensor y = op_case.trace(inputs, all);
  const Tensor loss = sum(y * constant(y, y.shape(), normal_tensor(y.shape(), random).numbers()));
  tracer.output("y", y);
  tracer.output("loss", loss);
  const Tensors gradients = grad(loss, inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    tracer.output("x" + std::to_string(index), gradients[index]);
  }
  return all.values;
}

HostTensor normal_tensor(const Shape& shape, Random& random) {
  Numbers numbers(element_count(shape));
  std::ranges::generate(numbers, [&] { return random.normal(); });
  return {{DType::f32, shape}, numbers};
}

}  // namespace sidelight
