// Optimiser steps. Attributes that are lists have an entry for each parameter.
#include "graph/ops/rules.hpp"
#include "graph/update_layout.hpp"

namespace sidelight {
namespace {

Types infer_update(const OpCall& call, UpdateLayout layout) {
  need(call.inputs.size() > UpdateLayout::scalars &&
           layout.weight(layout.parameters(call)) == call.inputs.size(),
       "four scalars, then a weight, a gradient and {} buffers for each parameter", layout.buffers);
  for (size_t input = 0; input < UpdateLayout::scalars; ++input) {
    need(call.inputs[input].rank() == 0, "four scalars first");
  }
  for (const auto& [name, value] : call.attributes) {
    need(value.kind() != SL_NUMBERS || value.as<Numbers>().size() == layout.parameters(call),
         "a {} for each parameter", name);
  }

  Types outputs;
  for (size_t parameter = 0; parameter < layout.parameters(call); ++parameter) {
    const TensorType& weight = call.inputs[layout.weight(parameter)];
    for (size_t input = layout.gradient(parameter); input < layout.weight(parameter + 1); ++input) {
      need(call.inputs[input] == weight, "gradients and buffers of their weight's shape");
    }
    outputs.insert(outputs.end(), 1 + layout.buffers, weight);
  }
  return outputs;
}

std::vector<InPlace> over_old_values(const OpCall& call, UpdateLayout layout) {
  std::vector<InPlace> pairs;
  for (size_t parameter = 0; parameter < layout.parameters(call); ++parameter) {
    pairs.push_back({layout.new_weight(parameter), layout.weight(parameter)});
    for (size_t index = 0; index < layout.buffers; ++index) {
      pairs.push_back({layout.new_buffer(parameter, index), layout.buffer(parameter, index)});
    }
  }
  return pairs;
}

void make_valid_update(Tensors& x, UpdateLayout layout) {
  x[UpdateLayout::rate] = 0.3 + 0.06 * x[UpdateLayout::rate];
  x[UpdateLayout::gradient_scale] = 0.65 + 0.09 * x[UpdateLayout::gradient_scale];
  x[UpdateLayout::decay_scale] = 1.7 + 0.1 * x[UpdateLayout::decay_scale];
  x[UpdateLayout::update_count] = full(x[0], {}, 3);
  for (size_t parameter = 0; layout.weight(parameter) < x.size(); ++parameter) {
    // A larger momentum would hide a gradient that LARS has scaled down.
    x[layout.buffer(parameter, 0)] = 0.018 * x[layout.buffer(parameter, 0)];
    if (layout.buffers > 1) {
      x[layout.buffer(parameter, 1)] = 0.001 + 0.0007 * square(x[layout.buffer(parameter, 1)]);
    }
  }
}

template <UpdateLayout layout>
OpDefinition update_op(const Attributes& attributes) {
  return {
      .family = OpFamily::over_parameters,
      .inputs = OpDefinition::any_number,
      .attributes = attributes,
      .infer = [](const OpCall& call, DType) { return infer_update(call, layout); },
      .in_place = [](const OpCall& call) { return over_old_values(call, layout); },
      .make_valid = [](Tensors& x, const Attributes&) { make_valid_update(x, layout); },
  };
}

}  // namespace

void define_update_ops(OpTable& ops) {
  // SGD for a parameter whose trust is 0, and LARS for the others.
  ops["momentum_update"] = update_op<momentum_layout>(
      {{"momentum", 0.9}, {"weight_decay", Numbers{}}, {"trust", Numbers{}}, {"clip_trust", true}});
  // AdamW if the decay is decoupled.
  ops["adam_update"] = update_op<adam_layout>({{"beta1", 0.9},
                                               {"beta2", 0.999},
                                               {"epsilon", 1e-8},
                                               {"weight_decay", Numbers{}},
                                               {"decoupled", false}});
}

}  // namespace sidelight
