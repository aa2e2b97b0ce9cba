#include "verify/op_cases.hpp"

#include <algorithm>

namespace sidelight {
namespace {

using In = const Tensors&;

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

OpCase case_of(const std::string& op, const OpDefinition& definition, const OpExample& example) {
  const bool is_gather = definition.family == OpFamily::gather;
  const bool has_indices = is_gather || definition.family == OpFamily::scatter;
  Attributes attributes = example.attributes;
  attributes.insert(definition.attributes.begin(), definition.attributes.end());
  const auto trace = [=, &definition, &example](Tensors x, CaseInputs& on) {
    if (has_indices) {
      const auto integer = [&](const char* name) { return attributes.at(name).as<int64_t>(); };
      x.push_back(
          random_rows(on, example.shapes.back(), is_gather ? x[0].size(integer("axis")) : integer("size")));
    }
    if (definition.make_valid != nullptr) {
      definition.make_valid(x, attributes);
    }
    return on.tracer.apply(op, x, attributes)[0];
  };
  return {*example.name == 0 ? op : op + ", " + example.name,
          {example.shapes.begin(), example.shapes.end() - (has_indices ? 1 : 0)},
          trace};
}

}  // namespace

OpCase of(std::string name, std::vector<Shape> shapes, std::function<Tensor(In)> formula) {
  return {std::move(name), std::move(shapes),
          [formula = std::move(formula)](In x, CaseInputs&) { return formula(x); }};
}

std::vector<OpCase> small_op_cases() {
  std::vector<OpCase> cases{
      of("multiply by itself", {{5}}, [](In x) { return x[0] * x[0]; }),
      of("unit", {{3, 5}}, [](In x) { return unit(x[0]); }),
      of("diagonal", {{4, 4}}, [](In x) { return diagonal(x[0]); }),
      of("linear on tokens", {{2, 3, 4}, {5, 4}}, [](In x) { return linear(x[0], x[1]); }),
      of("a gradient of a gradient", {{3, 4}}, [](In x) { return grad(sum(exp(x[0]) * x[0]), x)[0]; }),
  };
  for (const auto& [op, definition] : op_table()) {
    for (const OpExample& example : definition.examples) {
      cases.push_back(case_of(op, definition, example));
    }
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
      of("attention, masked, over several blocks each way",
         {{2, 70, 48}, {2, 150, 48}, {2, 150, 48}, {2, 70, 150}},
         [](In x) { return attention(x[0], x[1], x[2], 2, x[3] - 2.3); }),
      of("a frozen MLP with a factor and a residual", {{3, 37, 48}, {96, 48}, {96}, {48, 96}, {48}, {48}},
         [](In x) {
           return stop_gradient(x[0] + (linear(gelu(linear(0.1 * x[0], x[1]) + x[2]), x[3]) + x[4]) * x[5]) +
                  x[0];
         }),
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
