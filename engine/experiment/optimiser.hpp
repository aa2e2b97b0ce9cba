#pragma once

#include "experiment/optimiser_settings.hpp"
#include "graph/tracer.hpp"
#include "runtime/state_store.hpp"

namespace sidelight {

/// The scalar inputs of an update: the step's learning rate, and the number of updates with this one.
constexpr const char* rate_input = "learning_rate";
constexpr const char* update_count_input = "engine.update_count";

/// Traces the backward pass. Leaves out the parameters that the loss does not depend on, so that not even
/// decay touches them.
std::map<std::string, Tensor> gradients_by_name(Tracer& tracer, const Tensor& loss,
                                                const std::vector<std::string>& names,
                                                const Tensors& parameters);

/// Traces one update of the parameters, which are states, from their gradients by name. Its buffers are
/// states too, and must start at zero. Returns the joint norm of the gradients before clipping.
Tensor trace_update(Tracer& tracer, const OptimiserSettings& optimiser,
                    const std::map<std::string, Tensor>& gradients);

/// The values at one step of all scalar inputs of an update, those of its groups included.
/// `earlier_updates` went into the optimiser's state before the run's first step.
std::map<std::string, double> update_inputs(const OptimiserSettings& optimiser, const sl::Progress& progress,
                                            int64_t earlier_updates = 0);

/// Gives zeros to each state of the graph that does not exist yet, as the optimiser's buffers need.
void create_missing_states(const Graph& graph, StateStore& states);

}  // namespace sidelight
