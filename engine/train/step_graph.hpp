#pragma once

#include "experiment/compute.hpp"
#include "experiment/experiment.hpp"
#include "runtime/executor.hpp"

namespace sidelight {

/// The names of a step's scalar outputs, besides `loss` and `gradient_norm`.
struct StepOutputs {
  std::vector<std::string> terms;
  std::vector<std::string> metrics;
  /// As in StepTrace.
  size_t method_terms = 0;

  /// With `loss` first and `gradient_norm` last.
  std::vector<std::string> all() const;
};

/// All scalar outputs in one, in that order, so that one copy fetches them.
constexpr const char* scalars_output = "engine.scalars";
/// With resident sets: the image in each row of the batch.
constexpr const char* rows_input = "engine.rows";

constexpr const char* embedding_spread_metric = "monitor.embedding_spread";

/// Each copy of each view, from the source images on.
Tensors trace_views(Tracer& tracer, const Experiment& experiment);

/// A loss, with the parameters that it trains.
struct Objective {
  Tensor loss;
  std::vector<std::string> names;
  Tensors parameters;
};

/// The step's loss, and those that modules have of their own.
std::vector<Objective> objectives_of(Tracer& tracer, const Model& model, const StepTrace& step);

/// Traces the loss of the views, the backward pass, and the updates of parameters and teachers.
StepOutputs trace_learning(Tracer& tracer, const Experiment& experiment, const Tensors& views);

struct StepPlan {
  Plan plan;
  StepOutputs outputs;
  /// The module whose batch norm keeps the step from running in parts, if any.
  std::string norm_across_images;
};

/// Plans the whole step, from the source images on. Refuses plugins that do not trace the same graph twice.
/// With `resident_images`, the inputs of images hold that many, and the step picks its batch from them.
StepPlan plan_step(const Experiment& experiment, const Compute& compute, int64_t resident_images = 0);

/// Sets the scalar inputs of one step, and returns those that are logged: the learning rate and the plugins'
/// schedules.
std::map<std::string, double> feed_schedules(const Experiment& experiment, const sl::Progress& progress,
                                             Executor& executor, int64_t earlier_updates = 0);

}  // namespace sidelight
