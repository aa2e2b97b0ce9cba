#include <hwy/targets.h>
#include <catch2/catch_test_macros.hpp>

#include <cmath>
#include <set>

#include "op_cases.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

Numbers finite_differences(Executor& executor, const std::string& name, const HostTensor& input) {
  constexpr double step = 1e-6;
  const auto loss_with = [&](size_t at, double change) {
    HostTensor changed = input;
    changed.as<double>()[at] += change;
    executor.set_input(name, changed);
    executor.run();
    return executor.scalar("loss");
  };
  Numbers slopes(input.type().elements());
  for (size_t at = 0; at < slopes.size(); ++at) {
    slopes[at] = (loss_with(at, step) - loss_with(at, -step)) / (2 * step);
  }
  executor.set_input(name, input);
  return slopes;
}

TEST_CASE("every gradient matches finite differences in float64") {
  for (const OpCase& op_case : small_op_cases()) {
    Computation computation(backend_named("reference"), DType::f64);
    trace_with_gradients(op_case, computation);
    const NamedTensors gradients = computation.run();
    const std::unique_ptr<Executor> executor = computation.executor();
    for (const auto& [name, input] : computation.inputs) {
      if (is_float(input.type().dtype)) {
        INFO(op_case.name << ", gradient of " << name);
        const Numbers slopes = finite_differences(*executor, name, input);
        CHECK(gradients.at(name).shape() == input.shape());
        CHECK(largest_difference(gradients.at(name).numbers(), slopes) <=
              1e-7 * (1 + largest_magnitude(slopes)));
      }
    }
  }
}

TEST_CASE("the finite differences leave out no op") {
  // No gradient passes through these, and each has a test of its own.
  std::set<std::string> covered{"adam_update", "augment", "momentum_update", "stop_gradient"};
  for (const OpCase& op_case : small_op_cases()) {
    Computation computation(backend_named("reference"), DType::f64);
    trace_with_gradients(op_case, computation);
    for (const Node& node : computation.tracer.graph().nodes) {
      const bool is_backward = node.path.ends_with("(backward)");
      if (!is_backward || !op_table().at(node.call.op).gradient) {
        covered.insert(node.call.op);
      }
    }
  }
  for (const auto& [name, definition] : op_table()) {
    INFO(name);
    CHECK((!definition.is_traced() || covered.contains(name)));
  }
}

/// Makes Highway use one instruction set.
struct OnlyTarget {
  explicit OnlyTarget(int64_t target) { hwy::SetSupportedTargetsForTest(target); }
  ~OnlyTarget() { hwy::SetSupportedTargetsForTest(0); }
};

void check_on_cpu(const OpCase& op_case, int threads, const NamedTensors& expected) {
  Computation cpu(backend_named("cpu", threads));
  trace_with_gradients(op_case, cpu);
  for (const auto& [name, got] : cpu.run()) {
    // The loss is a sum with cancellation, and y and the gradients already say all about it.
    if (name != "loss") {
      INFO(op_case.name << ", " << name << ", " << threads << " threads");
      const Numbers want = expected.at(name).numbers();
      CHECK(largest_difference(got.numbers(), want) <= 2e-5 * largest_magnitude(want));
    }
  }
}

TEST_CASE("every op on cpu agrees with reference, on each instruction set and at any number of threads") {
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (const std::vector<OpCase>& cases : {small_op_cases(), large_op_cases()}) {
    for (const OpCase& op_case : cases) {
      Computation reference(backend_named("reference"), DType::f64);
      trace_with_gradients(op_case, reference);
      const NamedTensors expected = reference.run();
      for (const int64_t target : targets) {
        INFO(hwy::TargetName(target));
        const OnlyTarget only(target);
        check_on_cpu(op_case, 1, expected);
        check_on_cpu(op_case, 3, expected);
      }
    }
  }
}

/// PyTorch's scaled_dot_product_attention with a boolean mask, in ops that have their own tests.
Tensor attention_by_formula(const Tensors& x, int64_t heads, const Tensor& is_seen) {
  const int64_t head_size = x[0].size(2) / heads;
  const auto by_head = [&](const Tensor& part) {
    return permute(reshape(part, {part.size(0), part.size(1), heads, head_size}), {0, 2, 1, 3});
  };
  const Tensor seen = reshape(is_seen, {is_seen.size(0), 1, is_seen.size(1), is_seen.size(2)});
  const Tensor scores = matmul(by_head(x[0]), transpose(by_head(x[1]))) / std::sqrt(head_size);
  const Tensor context = matmul(softmax(scores + 1e4 * (seen - 1)) * seen, by_head(x[2]));
  return reshape(permute(context, {0, 2, 1, 3}), x[0].shape());
}

TEST_CASE("attention and its gradients follow the formula, with each shape of mask") {
  const int64_t queries = 5;
  const int64_t keys = 3;
  for (const Shape& shape : {Shape{2, queries, keys}, {1, queries, keys}, {2, 1, keys}, {1, 1, keys}}) {
    INFO(format_shape(shape));
    Computation computation(backend_named("reference"), DType::f64);
    Random random(0, "attention");
    const Tensors x{computation.random_input({2, queries, 6}, random),
                    computation.random_input({2, keys, 6}, random),
                    computation.random_input({2, keys, 6}, random)};
    // The second row of the mask, if it has one, hides every key.
    Numbers flags{1, 0, 1, 0, 0, 0};
    while (std::ssize(flags) < element_count(shape)) {
      flags.push_back(static_cast<double>(random.below(2)));
    }
    flags.resize(element_count(shape));
    const Tensor mask = constant(x[0], shape, flags);
    const Tensor weights = computation.random_input({2, queries, 6}, random);
    const auto with_gradients = [&](const Tensor& y) {
      Tensors all = grad(sum(y * weights), x);
      all.push_back(y);
      return computation.evaluate(sl::concat(all, 1));
    };
    CHECK(largest_difference(with_gradients(attention(x[0], x[1], x[2], 2, mask)),
                             with_gradients(attention_by_formula(x, 2, mask))) <= 1e-12);
    CHECK(largest_difference(with_gradients(attention(x[0], x[1], x[2], 2)),
                             with_gradients(attention_by_formula(x, 2, full(mask, shape, 1)))) <= 1e-12);
  }
}

TEST_CASE("attention gives the same bits on a packed qkv as on its thirds") {
  Computation computation(backend_named("cpu"));
  Random random(0, "qkv");
  const Tensor qkv = computation.random_input({2, 80, 36}, random);
  const auto with_gradient = [&](const Tensor& y) {
    return computation.evaluate(sl::concat({y, grad(sum(square(y)), {qkv})[0]}, 2));
  };
  CHECK(with_gradient(attention(qkv, 2)) ==
        with_gradient(attention(slice(qkv, 2, 0, 12), slice(qkv, 2, 12, 24), slice(qkv, 2, 24, 36), 2)));
}

TEST_CASE("attention keeps a NaN inside its image and head") {
  // A thread's padded buffers go from one head to the next.
  Computation computation(backend_named("cpu", 1));
  Random random(0, "qkv");
  HostTensor values = random_tensor({2, 70, 18}, random).converted_to(DType::f32);
  constexpr size_t late_query = size_t{60} * 18;
  values.as<float>()[late_query] = NAN;
  const Tensor qkv = computation.input("qkv", values);
  const Tensor context = attention(qkv, 2);
  const Tensor gradient = grad(sum(square(context)), {qkv})[0];
  CHECK(std::isnan(computation.evaluate(sum(slice(context, 0, 0, 1)))[0]));
  CHECK(std::isfinite(computation.evaluate(sum(slice(context, 2, 3, 6)))[0]));
  CHECK(std::isfinite(computation.evaluate(sum(slice(context, 0, 1, 2)) + sum(slice(gradient, 0, 1, 2)))[0]));
}

TEST_CASE("no gradient passes stop_gradient, and an unrelated input gets zeros") {
  Computation computation(backend_named("reference"));
  const Tensor x = computation.input("x", {{DType::f32, {2}}, {3, 4}});
  const Tensor unrelated = computation.input("unrelated", {{DType::f32, {2}}, {1, 1}});
  const Tensors gradients = grad(sum(x * stop_gradient(x)), {x, unrelated});
  CHECK(computation.evaluate(gradients[0]) == Numbers{3, 4});
  CHECK(computation.evaluate(gradients[1]) == Numbers{0, 0});
}

TEST_CASE("NaN passes through the ops that compare") {
  for (const char* backend : {"reference", "cpu"}) {
    Computation computation(backend_named(backend));
    const Tensor x = computation.input("x", {{DType::f32, {1, 2, 2, 1}}, {1, NAN, 3, 2}});
    const Tensor one = full(x, {1}, 1);
    for (const Tensor& y :
         {relu(x), clamp(x, 0, 1), max_pool2d(x, 2, 2, 0), top_k(reshape(x, {4}), 1).values,
          relu(batch_norm(x, one, one).output), relu(x * one + one), gelu(x), softmax(reshape(x, {4})),
          attention(reshape(broadcast(x, {1, 2, 2, 3}), {1, 4, 3}), 1)}) {
      CHECK(std::isnan(computation.evaluate(sum(y))[0]));
    }
  }
}

TEST_CASE("an index outside its axis is an error, not a stray read") {
  for (const char* backend : {"reference", "cpu"}) {
    for (const double index : {-1, 3}) {
      Computation computation(backend_named(backend));
      const Tensor x = computation.input("x", {{DType::f32, {3}}, {1, 2, 3}});
      const Tensor picked = gather(x, 0, computation.index_input({1}, {index}));
      CHECK_THAT(error_of<Error>([&] { computation.evaluate(picked); }), says("outside an axis of size 3"));
    }
  }
}

TEST_CASE("an index outside its axis is an error for whole rows too") {
  for (const double index : {-1, 3}) {
    for (const bool is_gather : {true, false}) {
      Computation computation(backend_named("cpu"));
      const Tensor x = computation.input("x", {{DType::f32, {3, 2}}, {1, 2, 3, 4, 5, 6}});
      const Tensor rows = computation.index_input({3, 1}, {0, 1, index});
      const Tensor y = is_gather ? gather(x, 0, rows) : scatter_add(x, 0, rows, 3);
      CHECK_THAT(error_of<Error>([&] { computation.evaluate(y); }), says("outside an axis of size 3"));
    }
  }
}

TEST_CASE("a wrong call names the op, its module, what it needs and what it got") {
  Tracer tracer(DType::f32);
  tracer.set_path("projector.0");
  const Tensor a = tracer.input("a", Shape{2, 3});
  const Tensor b = tracer.input("b", Shape{4, 5});
  const Tensor image = tracer.input("image", Shape{1, 2, 2, 3});
  const auto error = error_of<sl::Error>;

  CHECK(error([&] { matmul(a, b); }) ==
        "matmul in projector.0 needs equal inner sizes, not 3 and 4; it got [2, 3] and [4, 5]");
  CHECK_THAT(error([&] { a + b; }), says("add in projector.0") && says("[2, 3] and [4, 5]"));
  CHECK_THAT(error([&] { reshape(a, {4, -1}); }), says("as many elements as the shape [4, -1]"));
  CHECK_THAT(error([&] { slice(a, 1, 2, 4); }), says("stop <= 3"));
  CHECK_THAT(error([&] { sum(a, 2); }), says("axis 2"));
  CHECK_THAT(error([&] { conv2d(image, full(a, {4, 2, 1, 1}, 0), 1, 0); }), says("has 2 channels"));
  CHECK_THAT(error([&] { conv2d(image, full(a, {4, 3, 5, 5}, 0), 1, 1); }), says("at least 3 pixels"));
  CHECK_THAT(error([&] { standardise(slice(a, 0, 0, 1)); }), says("at least 2 rows"));
  CHECK_THAT(error([&] { layer_norm(a, full(a, {2}, 1), full(a, {3}, 0)); }), says("a bias of shape [3]"));
  CHECK_THAT(error([&] { layer_norm(sum(a), a, a); }), says("at least one axis"));
  CHECK_THAT(error([&] { attention(a, 1); }), says("[batch, tokens, 3 * width]"));
  CHECK_THAT(error([&] { attention(full(a, {2, 5, 12}, 0), 3); }), says("divides the width 4, not 3"));
  CHECK_THAT(error([&] { attention(full(a, {2, 5, 12}, 0), 0); }), says("divides the width 4, not 0"));
  const Tensor queries = full(a, {2, 1, 4}, 0);
  const Tensor keys = full(a, {2, 5, 4}, 0);
  CHECK_THAT(error([&] { attention(queries, keys, queries, 2); }), says("both [batch, keys, width]"));
  CHECK_THAT(error([&] { attention(queries, keys, keys, 2, keys); }), says("a mask [2 or 1, 1 or 1, 5]"));
  CHECK_THAT(error([&] { apply_op("attention", {queries, keys}); }), says("or one packed qkv"));
  CHECK_THAT(error([&] { apply_op("matmul_add", {a, b}); }), says("there is no op 'matmul_add'"));
  CHECK_THAT(error([&] { exp(top_k(a, 1).indices); }), says("floats as input 0, not i64"));
  CHECK_THAT(error([&] { apply_op("matmull", {a}); }), says("did you mean 'matmul'"));
  CHECK_THAT(error([&] { apply_op("top_k", {a}, {{"kk", 1}}); }), says("did you mean 'k'"));
  CHECK_THAT(error([&] { apply_op("top_k", {a}, {{"k", 1.0}}); }), says("another type"));
  CHECK_THAT(error([&] { grad(a, {a}); }), says("only a scalar"));
  CHECK_THAT(error([&] { a + Tensor(); }), says("before anything was assigned"));
}

TEST_CASE("a tensor of another trace is refused") {
  Tensor stale;
  {
    Tracer earlier(DType::f32);
    stale = earlier.input("x", Shape{2});
  }
  Tracer tracer(DType::f32);
  const Tensor x = tracer.input("x", Shape{2});
  CHECK_THAT(error_of<sl::Error>([&] { exp(stale); }), says("earlier trace"));
  CHECK_THAT(error_of<sl::Error>([&] { x + stale; }), says("earlier trace"));
}

}  // namespace
}  // namespace sidelight::testing
