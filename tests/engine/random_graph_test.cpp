#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cmath>

#include "support/computation.hpp"

namespace sidelight::testing {
namespace {

/// Grows a seeded graph of feature maps of one shape, with states, a loss, and an update from its gradients.
class RandomGraph {
 public:
  RandomGraph(Computation& computation, uint64_t seed) : on_(computation), random_(seed, "graph") {
    shape_ = {2 + random_.below(3), 2 + random_.below(3), 2 + random_.below(3), 2 + random_.below(19)};
    maps_ = {variable(shape_), variable(shape_)};
    for (int64_t count = 4 + random_.below(8); count > 0; --count) {
      maps_.push_back(grow());
    }
    const Tensor last = maps_.back();
    const Tensor other = pick();
    const Tensor loss = mean(square(last)) + mean(other * on_.random_input(shape_, random_));
    on_.tracer.output("last", last);
    on_.tracer.output("any", pick());

    const Tensors gradients = grad(loss, variables_);
    for (size_t index = 0; index < variables_.size(); ++index) {
      const std::string name = "variable " + std::to_string(index);
      on_.tracer.output(name, gradients[index]);
      const TensorType type = on_.tracer.type_of(variables_[index]);
      on_.tracer.write_state(name, type, variables_[index] - 0.01 * gradients[index]);
    }
  }

  /// What went into each ReLU.
  Tensors kinks;

 private:
  Tensor variable(const Shape& shape) {
    const std::string name = "variable " + std::to_string(variables_.size());
    const HostTensor value = random_tensor(shape, random_).converted_to(on_.tracer.real());
    on_.states.write(name, value);
    variables_.push_back(on_.tracer.read_state(name, value.type()));
    return variables_.back();
  }

  /// Recent maps are likelier, which makes chains as well as branches.
  Tensor pick() {
    const int64_t count = std::ssize(maps_);
    const int64_t first = random_.below(count);
    return maps_[std::max(first, random_.below(count))];
  }

  Tensor rectified(const Tensor& x) {
    kinks.push_back(x);
    return relu(x);
  }

  Tensor grow() {
    const int64_t channels = shape_[3];
    const Tensor x = pick();
    const Tensor other = pick();
    const Tensor weight = variable({channels});
    const Tensor bias = variable({channels});
    // A large epsilon, because after a ReLU a channel may be almost constant.
    const sl::Normalised norm = batch_norm(x, weight, bias, 0.1);
    const double gain = 1 / std::sqrt(static_cast<double>(channels));
    switch (random_.below(15)) {
      case 0:
        return norm.output;
      case 1:
        return rectified(norm.output);
      case 2:
        return rectified(norm.output + other);
      case 3:
        return rectified(other + norm.output);
      case 4:
        // The residual depends on the batch norm that it is added to.
        return rectified(norm.output + other * norm.mean);
      case 5:
        return rectified(x * weight + bias + other);
      case 6:
        return x * weight + bias;
      case 7:
        return conv2d(x, variable({channels, channels, 3, 3}), 1, 1) * (gain / 3);
      case 8:
        return reshape(matmul(reshape(x, {-1, channels}), transpose(variable({channels, channels}))),
                       shape_) *
               gain;
      case 9:
        return softmax(x) * other - mean(other, 0, true);
      case 10:
        return sl::concat({slice(x, 1, 1, shape_[1]), slice(other, 1, 0, 1)}, 1);
      case 11:
        return gelu(x);
      case 12:
        return layer_norm(x, weight, bias, 0.1);
      case 13:
        return reshape(
            attention(reshape(sl::concat({x, norm.output, other}, -1), {shape_[0], -1, 3 * channels}),
                      channels % 2 == 0 ? 2 : 1),
            shape_);
      default:
        return x / sqrt(square(reshape(reshape(other, {-1}), shape_)) + 1);
    }
  }

  Computation& on_;
  Random random_;
  Shape shape_;
  Tensors maps_;
  Tensors variables_;
};

/// The outputs, and the states afterwards.
NamedTensors run_graph(const char* backend, DType real, uint64_t seed, PlanOptions options) {
  Computation computation(backend_named(backend), real);
  const RandomGraph graph(computation, seed);
  NamedTensors results = computation.run(options);
  for (const auto& [name, type] : computation.states.types()) {
    results["state of " + name] = computation.states.read(name);
  }
  return results;
}

size_t planned_bytes(const char* backend, uint64_t seed, size_t limit) {
  Computation computation(backend_named(backend));
  const RandomGraph graph(computation, seed);
  return Plan(computation.tracer.graph(), computation.backend, {.memory_limit = limit}).total_bytes();
}

/// Rounding may put such a value on either side of the ReLU, which changes the gradient outright.
bool has_value_near_a_kink(uint64_t seed) {
  Computation computation(backend_named("reference"), DType::f64);
  RandomGraph graph(computation, seed);
  graph.kinks.push_back(full(computation.tracer.tensor(0), {1, 1, 1, 1}, 1));
  for (Tensor& kink : graph.kinks) {
    kink = reshape(kink, {-1});
  }
  return std::ranges::any_of(computation.evaluate(sl::concat(graph.kinks, 0)),
                             [](double value) { return std::abs(value) < 2e-5; });
}

constexpr uint64_t graphs = 120;

TEST_CASE("random graphs agree between cpu and reference, with fusion and memory reuse on and off") {
  uint64_t compared = 0;
  for (uint64_t seed = 0; seed < graphs; ++seed) {
    INFO("seed " << seed);
    const NamedTensors expected =
        run_graph("reference", DType::f64, seed, {.fuse = false, .reuse_memory = false});
    CHECK((run_graph("reference", DType::f64, seed, {}) == expected));
    if (has_value_near_a_kink(seed)) {
      continue;
    }
    ++compared;
    for (const bool fuse : {false, true}) {
      const NamedTensors got = run_graph("cpu", DType::f32, seed, {.fuse = fuse, .reuse_memory = true});
      CHECK((run_graph("cpu", DType::f32, seed, {.fuse = fuse, .reuse_memory = false}) == got));
      for (const auto& [name, want] : expected) {
        INFO(name << (fuse ? ", fused" : ", not fused"));
        CHECK(largest_difference(got.at(name).numbers(), want.numbers()) <=
              1e-5 + 5e-5 * largest_magnitude(want.numbers()));
      }
    }
  }
  CHECK(compared > graphs * 3 / 4);
}

TEST_CASE("a memory limit changes no bit of a random graph's results") {
  for (const char* backend : {"cpu", "reference"}) {
    uint64_t shrunk = 0;
    for (uint64_t seed = 0; seed < graphs; ++seed) {
      INFO(backend << ", seed " << seed);
      const size_t usual = planned_bytes(backend, seed, SIZE_MAX);
      for (const size_t percent : {95, 85}) {
        const size_t limit = usual * percent / 100;
        if (planned_bytes(backend, seed, limit) <= limit) {
          ++shrunk;
          CHECK((run_graph(backend, DType::f32, seed, {.memory_limit = limit}) ==
                 run_graph(backend, DType::f32, seed, {})));
        }
      }
    }
    CHECK(shrunk >= graphs / 6);
  }
}

TEST_CASE("the random graphs meet every form of every fused op") {
  std::map<std::string, int> forms;
  for (uint64_t seed = 0; seed < graphs; ++seed) {
    Computation computation(backend_named("cpu"));
    const RandomGraph graph(computation, seed);
    // Without reuse, nothing is recomputed.
    const Plan plan(computation.tracer.graph(), computation.backend, {.reuse_memory = false});
    for (const Node& node : plan.graph().nodes) {
      ++forms[node.call.op + " " + std::to_string(node.inputs.size()) + " to " +
              std::to_string(node.outputs.size())];
    }
  }
  for (const char* form :
       {"scale_shift 3 to 1", "scale_shift_relu 4 to 1", "batch_norm_relu 3 to 3", "batch_norm_relu 4 to 3",
        "batch_norm_relu_grad 6 to 3", "batch_norm_relu_grad 6 to 4", "batch_norm_relu_grad 7 to 3",
        "batch_norm_relu_grad 7 to 4"}) {
    INFO(form);
    CHECK(forms[form] >= 3);
  }
}

}  // namespace
}  // namespace sidelight::testing
