#include "train/step_graph.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "experiment/optimiser.hpp"
#include "graph/autograd.hpp"
#include "runtime/idle_biases.hpp"
#include "runtime/split_rows.hpp"

namespace sidelight {
namespace {

/// Leaves out the parameters that the loss does not depend on, so that not even decay touches them.
std::map<std::string, Tensor> parameter_gradients(Tracer& tracer, const Model& model, const Tensor& loss) {
  std::vector<std::string> names;
  Tensors parameters;
  for (const StateDeclaration& state : model.states()) {
    if (state.is_trained) {
      names.push_back(state.name);
      parameters.push_back(tracer.read_state(state.name, {tracer.real(), state.shape}));
    }
  }
  const Tensors found = differentiate(tracer, loss, parameters);
  std::map<std::string, Tensor> gradients;
  for (size_t index = 0; index < found.size(); ++index) {
    if (found[index].defined()) {
      gradients.emplace(names[index], found[index]);
    }
  }
  if (gradients.empty()) {
    throw InputError("the method's loss depends on no parameter, so there is nothing to train");
  }
  return gradients;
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
  Tensors views;
  for (const View& view : experiment.views) {
    const TensorType images =
        images_type(experiment.train.batch.rows(), experiment.sources.at(view.component));
    views.push_back(trace_view(tracer, images, views.size(), view, experiment.normalisation.is_clipped()));
  }
  const StepOutputs outputs = trace_learning(tracer, experiment, views);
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

Graph part_of_one_rank(const Graph& whole, const Experiment& experiment, int64_t ranks) {
  if (const int64_t rows = experiment.train.batch.rows(); rows % ranks != 0) {
    const int64_t below = rows / ranks * ranks;
    experiment.settings().refuse("train.batch_size",
                                 fmt::format("is {}, which {} ranks do not divide; use {}{}", rows, ranks,
                                             below > 0 ? fmt::format("{} or ", below) : "", below + ranks));
  }
  std::set<std::string> inputs;
  for (size_t view = 0; view < experiment.views.size(); ++view) {
    inputs.insert({images_input(experiment.views[view].component), draws_input(view)});
  }
  return split_rows(whole, inputs, ranks);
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

StepOutputs trace_learning(Tracer& tracer, const Experiment& experiment, const Tensors& views) {
  const StepTrace step = experiment.model.trace_step(tracer, views);
  tracer.output("loss", step.loss);
  const auto gradients = parameter_gradients(tracer, experiment.model, step.loss);
  tracer.output("gradient_norm", trace_update(tracer, experiment.optimiser, gradients));
  experiment.model.trace_teacher_updates(tracer);
  return {add_outputs(tracer, step.terms), add_outputs(tracer, step.metrics)};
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
  return {Plan(std::move(graph), compute.backend,
               {.activations = compute.activations, .memory_limit = compute.memory_limit}),
          outputs};
}

std::map<std::string, double> feed_schedules(const Experiment& experiment, const sl::Progress& progress,
                                             Executor& executor) {
  std::map<std::string, double> values = experiment.model.scheduled_values(progress);
  for (const auto& inputs : {values, update_inputs(experiment.optimiser, progress)}) {
    for (const auto& [name, value] : inputs) {
      executor.set_scalar(name, value);
    }
  }
  values[rate_input] = experiment.optimiser.rate.at(progress);
  return values;
}

}  // namespace sidelight
