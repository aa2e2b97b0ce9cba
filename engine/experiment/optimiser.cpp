#include "experiment/optimiser.hpp"

#include "graph/update_layout.hpp"

namespace sidelight {
namespace {

using Kind = OptimiserSettings::Kind;

/// The states that an update replaces for one parameter: the parameter, then its buffers.
std::vector<std::string> updated_states(const OptimiserSettings& optimiser, const std::string& parameter) {
  const std::string prefix = "engine.optimiser." + parameter;
  if (optimiser.is_adam()) {
    return {parameter, prefix + ".first_moment", prefix + ".second_moment"};
  }
  return {parameter, prefix + ".velocity"};
}

Attributes update_attributes(const OptimiserSettings& optimiser,
                             const std::map<std::string, Tensor>& gradients) {
  Numbers decay;
  Numbers trust;
  for (const auto& [name, gradient] : gradients) {
    const bool is_excluded = optimiser.exclude_1d && gradient.rank() <= 1;
    decay.push_back(is_excluded ? 0 : optimiser.weight_decay);
    trust.push_back(is_excluded || optimiser.kind != Kind::lars ? 0 : optimiser.trust);
  }
  if (optimiser.is_adam()) {
    return {{"beta1", optimiser.betas[0]},
            {"beta2", optimiser.betas[1]},
            {"epsilon", optimiser.epsilon},
            {"weight_decay", decay},
            {"decoupled", optimiser.kind == Kind::adamw}};
  }
  return {{"momentum", optimiser.momentum},
          {"weight_decay", decay},
          {"trust", trust},
          {"clip_trust", optimiser.clip_trust}};
}

}  // namespace

Tensor trace_update(Tracer& tracer, const OptimiserSettings& optimiser,
                    const std::map<std::string, Tensor>& gradients) {
  tracer.set_path("the optimiser");
  Tensors all_gradients;
  for (const auto& [name, gradient] : gradients) {
    all_gradients.push_back(gradient);
  }
  const Tensor norm = sqrt(tracer.apply("squared_norm", all_gradients)[0]);

  Tensors inputs(UpdateLayout::scalars);
  inputs[UpdateLayout::rate] = tracer.input(rate_input, Shape{});
  inputs[UpdateLayout::update_count] = tracer.input(update_count_input, Shape{});
  inputs[UpdateLayout::gradient_scale] =
      optimiser.clip_norm > 0 ? clamp(optimiser.clip_norm / (norm + 1e-6), 0, 1) : full(norm, {}, 1);

  std::vector<std::string> written;
  for (const auto& [name, gradient] : gradients) {
    const TensorType type = tracer.type_of(gradient);
    for (const std::string& state : updated_states(optimiser, name)) {
      inputs.push_back(tracer.read_state(state, type));
      if (state == name) {
        inputs.push_back(gradient);
      }
      written.push_back(state);
    }
  }
  const Tensors outputs = tracer.apply(optimiser.is_adam() ? "adam_update" : "momentum_update", inputs,
                                       update_attributes(optimiser, gradients));
  for (size_t index = 0; index < written.size(); ++index) {
    const TensorType type = tracer.type_of(outputs[index]);
    tracer.write_state(written[index], type, outputs[index]);
  }
  return norm;
}

void create_missing_states(const Graph& graph, StateStore& states) {
  for (const auto& [name, use] : graph.states) {
    if (!states.contains(name)) {
      states.write(name, HostTensor(graph.types[use.before]));
    }
  }
}

}  // namespace sidelight
