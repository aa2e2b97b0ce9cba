#include "experiment/optimiser.hpp"

#include <algorithm>

#include "graph/autograd.hpp"
#include "graph/update_layout.hpp"

namespace sidelight {
namespace {

constexpr const char* decay_scale_input = "engine.decay_scale";

using Kind = OptimiserSettings::Kind;
using Gradients = std::map<std::string, Tensor>;

/// The states that an update replaces for one parameter: the parameter, then its buffers.
std::vector<std::string> updated_states(const OptimiserSettings& optimiser, const std::string& parameter) {
  const std::string prefix = "engine.optimiser." + parameter;
  if (optimiser.is_adam()) {
    return {parameter, prefix + ".first_moment", prefix + ".second_moment"};
  }
  return {parameter, prefix + ".velocity"};
}

std::string group_input(const char* input, const ParameterGroup& group) {
  return group.name.empty() ? input : key_in(input, group.name);
}

Attributes update_attributes(const OptimiserSettings& optimiser, const ParameterGroup& group,
                             const Gradients& gradients) {
  Numbers decay;
  Numbers trust;
  for (const auto& [name, gradient] : gradients) {
    const bool is_excluded = optimiser.exclude_1d && gradient.rank() <= 1;
    decay.push_back(is_excluded ? 0 : group.weight_decay);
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

struct GroupGradients {
  ParameterGroup group;
  Gradients gradients;
};

/// Leaves out a group that has no gradient.
std::vector<GroupGradients> split_by_group(const OptimiserSettings& optimiser, Gradients rest) {
  std::erase_if(rest, [&](const auto& named) { return optimiser.fixed.contains(named.first); });
  std::vector<GroupGradients> parts;
  for (const ParameterGroup& group : optimiser.groups) {
    parts.push_back({.group = group});
    for (const std::string& name : group.parameters) {
      parts.back().gradients.insert(rest.extract(name));
    }
  }
  parts.push_back({{.weight_decay = optimiser.weight_decay}, std::move(rest)});
  std::erase_if(parts, [](const GroupGradients& part) { return part.gradients.empty(); });
  return parts;
}

Tensor squared_norm(Tracer& tracer, const Gradients& gradients) {
  Tensors all;
  for (const auto& [name, gradient] : gradients) {
    all.push_back(gradient);
  }
  return tracer.apply("squared_norm", all)[0];
}

void trace_group_update(Tracer& tracer, const OptimiserSettings& optimiser, const GroupGradients& part,
                        const Tensor& gradient_scale) {
  const auto& [group, gradients] = part;
  const Tensor update_count = tracer.input(group_input(update_count_input, group), Shape{});
  Tensors inputs(UpdateLayout::scalars);
  inputs[UpdateLayout::rate] = tracer.input(group_input(rate_input, group), Shape{});
  inputs[UpdateLayout::update_count] = group.starts_frozen() ? clamp(update_count, 1) : update_count;
  inputs[UpdateLayout::gradient_scale] = gradient_scale;
  inputs[UpdateLayout::decay_scale] = optimiser.decay_end_factor == 1
                                          ? full(gradient_scale, {}, 1)
                                          : tracer.input(group_input(decay_scale_input, group), Shape{});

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
                                       update_attributes(optimiser, group, gradients));
  for (size_t index = 0; index < written.size(); ++index) {
    const TensorType type = tracer.type_of(outputs[index]);
    // A frozen group's count is 0, which keeps its buffers empty.
    const bool may_be_held = group.starts_frozen() && !gradients.contains(written[index]);
    tracer.write_state(written[index], type,
                       may_be_held ? outputs[index] * clamp(update_count, 0, 1) : outputs[index]);
  }
}

}  // namespace

Gradients gradients_by_name(Tracer& tracer, const Tensor& loss, const std::vector<std::string>& names,
                            const Tensors& parameters) {
  const Tensors found = differentiate(tracer, loss, parameters);
  Gradients gradients;
  for (size_t index = 0; index < found.size(); ++index) {
    if (found[index].defined()) {
      gradients.emplace(names[index], found[index]);
    }
  }
  return gradients;
}

Tensor trace_update(Tracer& tracer, const OptimiserSettings& optimiser, const Gradients& gradients) {
  tracer.set_path("the optimiser");
  const std::vector<GroupGradients> parts = split_by_group(optimiser, gradients);
  const Tensor one = full(gradients.begin()->second, {}, 1);
  const auto clipping = [&](double most, const Tensor& squares) {
    return most > 0 ? clamp(most / (sqrt(squares) + 1e-6), 0, 1) : one;
  };
  Tensor all_squares = full(one, {}, 0);
  Tensor clipped_squares = all_squares;
  Tensors squares;
  for (const GroupGradients& part : parts) {
    squares.push_back(squared_norm(tracer, part.gradients));
    all_squares = all_squares + squares.back();
    clipped_squares = part.group.is_clipped ? clipped_squares + squares.back() : clipped_squares;
  }
  const Tensor joint_clipping = clipping(optimiser.clip_norm, clipped_squares);
  for (size_t index = 0; index < parts.size(); ++index) {
    const ParameterGroup& group = parts[index].group;
    if (group.own) {
      trace_group_update(tracer, *group.own, parts[index], clipping(group.own->clip_norm, squares[index]));
    } else {
      trace_group_update(tracer, optimiser, parts[index], group.is_clipped ? joint_clipping : one);
    }
  }
  return sqrt(all_squares);
}

std::map<std::string, double> update_inputs(const OptimiserSettings& optimiser, const sl::Progress& progress,
                                            int64_t earlier_updates) {
  const double rate = optimiser.rate.at(progress);
  const auto decay_scale = [&](const OptimiserSettings& rule) {
    return sl::cosine_ramp(1, rule.decay_end_factor, progress.step, progress.total_steps);
  };
  std::map<std::string, double> inputs{
      {rate_input, rate},
      {decay_scale_input, decay_scale(optimiser)},
      {update_count_input, static_cast<double>(earlier_updates + progress.step + 1)}};
  for (const ParameterGroup& group : optimiser.groups) {
    const int64_t frozen_steps =
        std::max<int64_t>(std::llround(group.frozen_epochs * static_cast<double>(progress.steps_per_epoch)),
                          progress.steps_in(group.frozen_share));
    const int64_t updates = std::max<int64_t>(progress.step + 1 - frozen_steps, 0);
    RateSchedule schedule = group.own ? group.own->rate : optimiser.rate;
    schedule.is_constant = group.is_rate_constant.value_or(schedule.is_constant);
    const double group_rate = group.rate_factor * schedule.at(progress);
    inputs[group_input(rate_input, group)] = updates > 0 ? group_rate : 0;
    inputs[group_input(decay_scale_input, group)] = decay_scale(group.own ? *group.own : optimiser);
    inputs[group_input(update_count_input, group)] =
        updates > 0 ? static_cast<double>(earlier_updates + updates) : 0;
  }
  return inputs;
}

void create_missing_states(const Graph& graph, StateStore& states) {
  for (const auto& [name, use] : graph.states) {
    if (!states.contains(name)) {
      states.write(name, HostTensor(graph.types[use.before]));
    }
  }
}

}  // namespace sidelight
