#include "cuda/kernels/tensor_list.hpp"
#include "cuda/lowering/lowering.hpp"
#include "graph/update_layout.hpp"

namespace sidelight::cuda {
namespace {

/// Calls `launch` with as many of the entries at a time as a list holds.
template <typename Entry, typename Launch>
void for_each_list(const std::vector<Entry>& entries, const Launch& launch) {
  TensorList<Entry> list;
  for (const Entry& entry : entries) {
    list.entries[list.size] = entry;
    list.first_piece[list.size + 1] =
        list.first_piece[list.size] + static_cast<int>(pieces_in(entry.elements));
    if (++list.size == TensorList<Entry>::capacity || &entry == &entries.back()) {
      launch(list);
      list = {};
    }
  }
}

template <typename Entry>
Grid block_for_each_piece(const TensorList<Entry>& list) {
  return {list.first_piece[list.size]};
}

void sum_squares(const Stream& stream, const std::vector<Squared>& tensors,
                 const std::vector<PieceSum>& sums) {
  for_each_list(tensors,
                [&](const auto& list) { stream.launch(SquarePieces{list}, block_for_each_piece(list)); });
  for_each_list(sums, [&](const auto& list) { stream.launch(AddPieces{list}, {list.size}); });
}

int64_t pieces_of_inputs(const OpCall& call) {
  int64_t pieces = 0;
  for (const TensorType& input : call.inputs) {
    pieces += pieces_in(input.elements());
  }
  return pieces;
}

Kernel squared_norm(Gpu& gpu, const OpCall& call) {
  const int64_t pieces = pieces_of_inputs(call);
  const auto run = [&gpu, call, pieces](const Arguments& arguments) {
    auto* const first = static_cast<double*>(arguments.workspace);
    std::vector<Squared> tensors;
    double* next = first;
    for (size_t input = 0; input < call.inputs.size(); ++input) {
      tensors.push_back({call.inputs[input].elements(), arguments.input(input), next});
      next += pieces_in(tensors.back().elements);
    }
    sum_squares(gpu.stream, tensors, {{pieces, first, arguments.output(0)}});
  };
  return {run, pieces * sizeof(double)};
}

std::vector<Parameter> parameters_of(const OpCall& call, UpdateLayout layout, const Arguments& arguments) {
  std::vector<Parameter> parameters;
  for (size_t index = 0; index < layout.parameters(call); ++index) {
    Parameter parameter{.elements = call.inputs[layout.weight(index)].elements(),
                        .gradient = arguments.input(layout.gradient(index)),
                        .before = {arguments.input(layout.weight(index))},
                        .after = {arguments.output(layout.new_weight(index))},
                        .decay = static_cast<float>(call.numbers("weight_decay")[index])};
    for (size_t buffer = 0; buffer < layout.buffers; ++buffer) {
      parameter.before[1 + buffer] = arguments.input(layout.buffer(index, buffer));
      parameter.after[1 + buffer] = arguments.output(layout.new_buffer(index, buffer));
    }
    parameters.push_back(parameter);
  }
  return parameters;
}

StepScalars scalars_of(const Arguments& arguments) {
  return {arguments.input(UpdateLayout::rate), arguments.input(UpdateLayout::gradient_scale),
          arguments.input(UpdateLayout::update_count), arguments.input(UpdateLayout::decay_scale)};
}

/// For the parameters that have a trust ratio. `norms` has room for two numbers for each parameter.
void measure_norms(const Stream& stream, std::vector<Parameter>& parameters, double* pieces, float* norms) {
  std::vector<Squared> tensors;
  std::vector<PieceSum> sums;
  for (Parameter& parameter : parameters) {
    if (parameter.trust > 0) {
      parameter.squared_norms = norms;
      for (const float* values : {parameter.before[0], parameter.gradient}) {
        tensors.push_back({parameter.elements, values, pieces});
        sums.push_back({pieces_in(parameter.elements), pieces, norms++});
        pieces += sums.back().elements;
      }
    }
  }
  sum_squares(stream, tensors, sums);
}

Kernel momentum_update(Gpu& gpu, const OpCall& call) {
  Workspace workspace;
  const Workspace::Part pieces = workspace.add_bytes(pieces_of_inputs(call) * sizeof(double));
  const Workspace::Part norms = workspace.add_floats(2 * std::ssize(call.numbers("trust")));
  const auto run = [=, &gpu](const Arguments& arguments) {
    std::vector<Parameter> parameters = parameters_of(call, momentum_layout, arguments);
    for (size_t index = 0; index < parameters.size(); ++index) {
      parameters[index].trust = static_cast<float>(call.numbers("trust")[index]);
    }
    measure_norms(gpu.stream, parameters, pieces.in<double>(arguments), norms.in(arguments));
    for_each_list(parameters, [&](const auto& list) {
      gpu.stream.launch(MomentumUpdate{list, scalars_of(arguments),
                                       static_cast<float>(call.number("momentum")), call.flag("clip_trust")},
                        block_for_each_piece(list));
    });
  };
  return {run, workspace.bytes()};
}

Kernel adam_update(Gpu& gpu, const OpCall& call) {
  const common::AdamSettings settings{call.number("beta1"), call.number("beta2"), call.number("epsilon"),
                                      call.flag("decoupled")};
  return {[&gpu, call, settings](const Arguments& arguments) {
    for_each_list(parameters_of(call, adam_layout, arguments), [&](const auto& list) {
      gpu.stream.launch(AdamUpdate{list, scalars_of(arguments), settings}, block_for_each_piece(list));
    });
  }};
}

/// For interpolate, weighted_sums and casts.
Kernel weighted_sums(Gpu& gpu, const OpCall& call) {
  return {[&gpu, call](const Arguments& arguments) {
    const Operands tensors{call, arguments};
    const size_t terms = call.op == "casts" ? 1 : 2;
    std::vector<WeightedSum> sums;
    for (size_t index = 0; index < call.outputs.size(); ++index) {
      const auto weight = [&](size_t term) {
        return call.op == "weighted_sums" ? static_cast<float>(call.numbers("weights")[2 * index + term])
                                          : 1.0F;
      };
      sums.push_back({call.outputs[index].elements(), tensors.input(terms * index),
                      terms > 1 ? tensors.input(2 * index + 1) : Floats{}, weight(0), weight(1),
                      tensors.output(index)});
    }
    const float* share = call.op == "interpolate" ? arguments.input(call.inputs.size() - 1) : nullptr;
    for_each_list(sums, [&](const auto& list) {
      gpu.stream.launch(WeightedSums{list, share}, block_for_each_piece(list));
    });
  }};
}

}  // namespace

void add_updates(LoweringTable& table) {
  table["interpolate"] = table["weighted_sums"] = table["casts"] = {weighted_sums, always};
  table["squared_norm"] = {squared_norm};
  table["momentum_update"] = {momentum_update};
  table["adam_update"] = {adam_update};
}

}  // namespace sidelight::cuda
