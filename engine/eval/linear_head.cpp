#include "eval/linear_head.hpp"

#include <algorithm>

namespace sidelight {

LinearHead LinearHead::blank(const Classes& classes, int64_t width) {
  return {.is_multi_label = classes.is_multi_label,
          .centre = Numbers(width),
          .weight = Numbers(classes.known * width),
          .bias = Numbers(classes.known)};
}

void LinearHead::write_states(StateStore& states, DType real) const {
  states.write(centre_state, {{real, {std::ssize(centre)}}, centre});
  states.write(weight_state, {{real, {std::ssize(bias), std::ssize(centre)}}, weight});
  states.write(bias_state, {{real, {std::ssize(bias)}}, bias});
}

void LinearHead::read_states(const StateStore& states) {
  weight = states.read(weight_state).numbers();
  bias = states.read(bias_state).numbers();
}

Tensor LinearHead::trace_logits(Tracer& tracer, const Tensor& features) const {
  tracer.set_path("the classifier");
  tracer.set_in_layer(false);
  const auto read = [&](const char* name, const Shape& shape) {
    return tracer.read_state(name, {tracer.real(), shape});
  };
  const int64_t width = std::ssize(centre);
  const int64_t classes = std::ssize(bias);
  Tensor x = is_unit ? unit(features) : features;
  if (std::ranges::count(centre, 0) < width) {
    x = x - read(centre_state, {width});
  }
  return linear(x, read(weight_state, {classes, width})) + read(bias_state, {classes});
}

Tensor LinearHead::trace_probabilities(Tracer& tracer, const Tensor& features) const {
  const Tensor logits = trace_logits(tracer, features);
  return gives_numbers ? logits : is_multi_label ? sigmoid(logits) : softmax(logits);
}

ClassScores LinearHead::probabilities(const Matrix& features, const Compute& compute) const {
  const int64_t rows = std::min<int64_t>(features.rows, 4096);
  Tracer tracer(compute.real);
  tracer.output("probabilities",
                trace_probabilities(tracer, tracer.input("features", Shape{rows, features.columns})));
  StateStore states(compute.backend);
  write_states(states, compute.real);
  Executor executor({tracer.graph(), compute.backend}, states);
  ClassScores scores;
  for (int64_t first = 0; first < features.rows; first += rows) {
    executor.set_input("features", features.to_tensor(compute.real, first, rows));
    executor.run();
    const HostTensor block = executor.output("probabilities").converted_to(DType::f32);
    if (!block.is_finite()) {
      throw Diverged("a classifier's probabilities are not finite; lower its learning_rate");
    }
    for (int64_t row = 0; row < std::min(rows, features.rows - first); ++row) {
      const std::span<const float> values = block.as<float>().subspan(row * bias.size(), bias.size());
      scores.emplace_back(values.begin(), values.end());
    }
  }
  return scores;
}

}  // namespace sidelight
