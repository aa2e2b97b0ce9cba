#include "train/step_graph.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "experiment/migration.hpp"
#include "experiment/optimiser.hpp"
#include "runtime/idle_biases.hpp"
#include "runtime/split_rows.hpp"
#include "train/step_parts.hpp"

namespace sidelight {
namespace {

/// The innermost module with a loss of its own that the parameter is in, or else "".
std::string owner_of(const std::string& parameter, const StepTrace& step) {
  std::string module = table_of(parameter);
  while (!module.empty() && !step.own_losses.contains(module)) {
    module = table_of(module);
  }
  return module;
}

std::map<std::string, Tensor> parameter_gradients(Tracer& tracer, const Model& model, const StepTrace& step) {
  std::map<std::string, Tensor> gradients;
  for (const Objective& objective : objectives_of(tracer, model, step)) {
    gradients.merge(gradients_by_name(tracer, objective.loss, objective.names, objective.parameters));
  }
  if (gradients.empty()) {
    throw InputError("the method's loss depends on no parameter, so there is nothing to train");
  }
  return gradients;
}

/// How far the main rows' embeddings are from their mean, on average, once they have length 1.
void log_embedding_spread(Tracer& tracer, StepTrace& step, int64_t main_rows) {
  const Tensors& published = step.published["embedding"];
  if (published.empty() || published[0].rank() < 2 || published[0].rank() > 3 ||
      published[0].size(0) < main_rows) {
    return;
  }
  tracer.set_path("the metrics");
  const Tensor main = slice(stop_gradient(published[0]), 0, 0, main_rows);
  const Tensor directions = unit(main.rank() == 3 ? mean(main, 1) : main);
  const Tensor squares = sum(square(directions - mean(directions, 0)));
  step.metrics.push_back({embedding_spread_metric, sqrt(squares / static_cast<double>(main_rows))});
}

std::vector<std::string> add_outputs(Tracer& tracer, const std::vector<NamedScalar>& scalars) {
  std::vector<std::string> names;
  for (const NamedScalar& scalar : scalars) {
    tracer.output(scalar.name, scalar.value);
    names.push_back(scalar.name);
  }
  return names;
}

void output_all_scalars(Tracer& tracer, const StepOutputs& outputs) {
  tracer.set_path("the metrics");
  Tensors scalars;
  for (const std::string& name : outputs.all()) {
    scalars.push_back(reshape(tracer.tensor(tracer.graph().outputs.at(name)), {1}));
  }
  tracer.output(scalars_output, sl::concat(scalars, 0));
}

StepOutputs trace_from_images(Tracer& tracer, const Experiment& experiment) {
  const StepOutputs outputs = trace_learning(tracer, experiment, trace_views(tracer, experiment));
  output_all_scalars(tracer, outputs);
  return outputs;
}

/// Each batch of images stops being an input, and is gathered from one that holds all the images.
void pick_batches_from_resident_sets(Graph& graph, const Experiment& experiment, int64_t batch_rows,
                                     int64_t images) {
  const auto add_input = [&](const std::string& name, const TensorType& type) {
    graph.inputs[name] = std::ssize(graph.types);
    graph.types.push_back(type);
    return graph.inputs[name];
  };
  const TensorType rows_type{DType::i64, {batch_rows, 1, 1, 1}};
  const ValueId rows = add_input(rows_input, rows_type);
  for (const auto& [component, shape] : experiment.sources) {
    if (!graph.inputs.contains(images_input(component))) {
      continue;
    }
    const ValueId batch = graph.inputs.at(images_input(component));
    const ValueId set = add_input(images_input(component), images_type(images, shape));
    const OpCall call{"gather", {{"axis", 0}}, {graph.types[set], rows_type}, {graph.types[batch]}};
    graph.nodes.insert(graph.nodes.begin(), {call, {set, rows}, {batch}, "the choice of the batch"});
  }
}

std::set<std::string> inputs_with_rows(const Experiment& experiment) {
  std::set<std::string> inputs;
  for (size_t view = 0; view < experiment.views.size(); ++view) {
    inputs.insert({images_input(experiment.views[view].component), draws_input(view)});
  }
  return inputs;
}

Graph part_of_one_rank(const Graph& whole, const Experiment& experiment, int64_t ranks) {
  if (const int64_t rows = experiment.train.batch.rows(); rows % ranks != 0) {
    const int64_t below = rows / ranks * ranks;
    experiment.settings().refuse("train.batch_size",
                                 fmt::format("is {}, which {} ranks do not divide; use {}{}", rows, ranks,
                                             below > 0 ? fmt::format("{} or ", below) : "", below + ranks));
  }
  return split_rows(whole, inputs_with_rows(experiment), ranks);
}

void need_equal_traces(const Graph& first, const Graph& second) {
  if (first == second) {
    return;
  }
  const auto differing = std::ranges::mismatch(first.nodes, second.nodes).in1;
  throw InputError(
      "tracing the step twice gave different graphs{}. A step is traced once and replayed, so a plugin must "
      "not count or draw in C++: use Setup::schedule, Setup::state or Step::uniform",
      differing == first.nodes.end() ? ""
                                     : ", first at the op " + differing->call.op + " in " + differing->path);
}

}  // namespace

std::vector<std::string> StepOutputs::all() const {
  std::vector<std::string> names{"loss"};
  names.insert(names.end(), terms.begin(), terms.end());
  names.insert(names.end(), metrics.begin(), metrics.end());
  names.emplace_back("gradient_norm");
  return names;
}

Tensors trace_views(Tracer& tracer, const Experiment& experiment) {
  Tensors views;
  for (const View& view : experiment.views) {
    const TensorType images =
        images_type(experiment.train.batch.rows(), experiment.sources.at(view.component));
    views.push_back(trace_view(tracer, images, views.size(), view, experiment.normalisation.is_clipped()));
  }
  return views;
}

std::vector<Objective> objectives_of(Tracer& tracer, const Model& model, const StepTrace& step) {
  std::map<std::string, Objective> by_owner;
  for (const StateDeclaration& state : model.states()) {
    if (state.is_trained) {
      const std::string owner = owner_of(state.name, step);
      Objective& objective = by_owner[owner];
      objective.loss = owner.empty() ? step.loss : step.own_losses.at(owner);
      objective.names.push_back(state.name);
      objective.parameters.push_back(tracer.read_state(state.name, {tracer.real(), state.shape}));
    }
  }
  std::vector<Objective> objectives;
  objectives.reserve(by_owner.size());
  for (auto& [owner, objective] : by_owner) {
    objectives.push_back(std::move(objective));
  }
  return objectives;
}

StepOutputs trace_learning(Tracer& tracer, const Experiment& experiment, const Tensors& views) {
  StepTrace step = experiment.model.trace_step(tracer, views, {}, experiment.pretrained.freezes_statistics);
  log_embedding_spread(tracer, step, experiment.train.batch.main_rows);
  tracer.output("loss", step.loss);
  const auto gradients = parameter_gradients(tracer, experiment.model, step);
  tracer.output("gradient_norm", trace_update(tracer, experiment.optimiser, gradients));
  experiment.model.trace_after_update(tracer);
  return {add_outputs(tracer, step.terms), add_outputs(tracer, step.metrics), step.method_terms};
}

StepPlan plan_step(const Experiment& experiment, const Compute& compute, int64_t resident_images) {
  Tracer first(compute.real);
  const StepOutputs outputs = trace_from_images(first, experiment);
  Tracer second(compute.real);
  trace_from_images(second, experiment);
  need_equal_traces(first.graph(), second.graph());
  const int64_t ranks = compute.backend.ranks().count;
  Graph graph = first.graph();
  zero_gradients_of_idle_biases(graph);
  if (ranks > 1) {
    graph = part_of_one_rank(graph, experiment, ranks);
  }
  if (resident_images > 0) {
    pick_batches_from_resident_sets(graph, experiment, experiment.train.batch.rows() / ranks,
                                    resident_images);
  }
  // The first release had no parts, and its runs resume to the same bits.
  const bool prefers_whole = release_of(experiment.settings().manifest()) == first_release;
  const Node* norm = find_norm_across_images(graph);
  return {plan_within_limit(graph, {inputs_with_rows(experiment), experiment.train.batch.rows() / ranks},
                            compute, prefers_whole),
          outputs, norm != nullptr ? norm->path : ""};
}

std::map<std::string, double> feed_schedules(const Experiment& experiment, const sl::Progress& progress,
                                             Executor& executor, int64_t earlier_updates) {
  std::map<std::string, double> values = experiment.model.scheduled_values(progress);
  for (const auto& inputs : {values, update_inputs(experiment.optimiser, progress, earlier_updates)}) {
    for (const auto& [name, value] : inputs) {
      executor.set_scalar(name, value);
    }
  }
  values[rate_input] = experiment.optimiser.rate.at(progress);
  return values;
}

}  // namespace sidelight
