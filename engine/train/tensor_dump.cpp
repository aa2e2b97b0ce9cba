#include "train/tensor_dump.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "formats/npy_header.hpp"
#include "graph/autograd.hpp"
#include "train/step_graph.hpp"

namespace sidelight {
namespace {

/// A module is called once for each view, and a published name holds a list.
using TensorsByName = std::map<std::string, Tensors>;

TensorsByName trace_named_tensors(Tracer& tracer, const Experiment& experiment) {
  TensorsByName named;
  // Before the step, which may assign to them.
  for (const StateDeclaration& state : experiment.model.states()) {
    named[state.name] = {tracer.read_state(state.name, {tracer.real(), state.shape})};
  }
  const Tensors views = trace_views(tracer, experiment);
  const auto note_output = [&](const ModuleCall& call) { return named[call.path].emplace_back(call.output); };
  const StepTrace step =
      experiment.model.trace_step(tracer, views, note_output, experiment.pretrained.freezes_statistics);
  for (const auto& [name, tensors] : step.published) {
    named[name] = tensors;
  }
  named["views"] = views;
  named["loss"] = {step.loss};
  return named;
}

Plan plan_dump(const Experiment& experiment, const Compute& compute, const std::vector<std::string>& names) {
  if (compute.backend.ranks().count > 1) {
    throw InputError("--dump needs the whole batch in one process; start this without a launcher");
  }
  Tracer tracer(compute.real);
  const TensorsByName named = trace_named_tensors(tracer, experiment);
  std::vector<std::string> files;
  Tensors tensors;
  for (const std::string& name : names) {
    if (!named.contains(name)) {
      throw InputError("--dump: the step has no tensor '{}'; {}", name, suggest_name(name, names_in(named)));
    }
    const Tensors& found = named.at(name);
    for (size_t index = 0; index < found.size(); ++index) {
      files.push_back(found.size() == 1 ? name : fmt::format("{}.{}", name, index));
      tensors.push_back(found[index]);
    }
  }
  const Tensors gradients = differentiate(tracer, named.at("loss")[0], tensors);
  for (size_t index = 0; index < files.size(); ++index) {
    tracer.output(files[index] + ".npy", tensors[index]);
    if (gradients[index].defined()) {
      tracer.output(files[index] + ".grad.npy", gradients[index]);
    }
  }
  Graph graph = tracer.graph();
  for (auto& [name, use] : graph.states) {
    use.after = use.before;
  }
  return {std::move(graph),
          compute.backend,
          {.activations = compute.activations, .memory_limit = compute.memory_limit}};
}

}  // namespace

TensorDump::TensorDump(const Experiment& experiment, const Compute& compute,
                       const std::vector<std::string>& names, const StateStore& states)
    : experiment_(experiment), executor_(plan_dump(experiment, compute, names), states) {}

void TensorDump::write(const sl::Progress& progress, Batches& batches, const fs::path& folder) {
  feed_schedules(experiment_, progress, executor_);
  batches.feed(progress.step, executor_);
  executor_.run();
  create_folder(folder);
  for (const std::string& file : names_in(executor_.plan().graph().outputs)) {
    const HostTensor value = executor_.output(file).converted_to(DType::f32);
    write_file_atomically(folder / file, npy_header(value.shape()).append(value.bytes()));
  }
}

}  // namespace sidelight
