#include "api/detail/manifests.hpp"
#include "api/detail/session.hpp"
#include "api/train.hpp"
#include "base/context.hpp"
#include "base/text.hpp"
#include "eval/features.hpp"
#include "experiment/data_checks.hpp"
#include "experiment/label_checks.hpp"
#include "experiment/shortcuts.hpp"
#include "train/step_memory.hpp"

namespace sidelight {
namespace {

std::string describe_set(const Experiment& experiment, const std::string& name) {
  const DataSource& source = experiment.data.source(name);
  try {
    if (experiment.partner_sets().contains(name) && source.dataset.empty()) {
      return fmt::format("{} images, for components", source.rows()->table.rows());
    }
    const std::shared_ptr<const ImageSet> set = experiment.data.open(name);
    if (set->is_multi_label()) {
      return fmt::format("{} images, each with any of {} labels", set->size(), labels_in_use(*set).size());
    }
    return fmt::format(
        "{} images, {}", set->size(),
        set->classes().empty() ? "no labels" : fmt::format("{} classes", set->classes().size()));
  } catch (const MissingData& reason) {
    return fmt::format("absent, so planned from its declared shape ({})", reason.what());
  }
}

std::string describe_steps(const Experiment& experiment) {
  if (experiment.train.steps > 0) {
    return std::to_string(experiment.train.steps);
  }
  const auto main = experiment.data.open_if_present("main");
  if (main == nullptr) {
    return fmt::format("{} epochs, of a length that the absent data decide", experiment.train.epochs);
  }
  const int64_t per_epoch = experiment.train.batch.steps_per_epoch(main->size());
  return fmt::format("{} ({} epochs of {})", experiment.train.epochs * per_epoch, experiment.train.epochs,
                     per_epoch);
}

std::string describe_parameters(const Model& model) {
  int64_t all = 0;
  int64_t in_encoder = 0;
  for (const StateDeclaration& state : model.states()) {
    all += state.is_trained ? element_count(state.shape) : 0;
  }
  for (const StateDeclaration& state : model.encoder_states()) {
    in_encoder += state.is_trained ? element_count(state.shape) : 0;
  }
  return fmt::format("{}, of which {} in the encoder", all, in_encoder);
}

}  // namespace

Facts check(const Context& context, const ManifestSource& manifest) {
  const ContextScope scope(context);
  const Session session(load(manifest), WeightsUse::if_available);
  const Experiment& experiment = session.experiment;
  // Without a method the manifest is one for `eval`, whose step is a batch of features.
  const bool trains = experiment.model.has_method() || (experiment.evaluations.empty() && !experiment.lens);
  if (trains) {
    check_training_data(experiment);
  }
  warn_of_each(check_data(experiment));
  const Plan features = plan_features(experiment, session.compute);
  const StepPlan planned = trains ? plan_step(experiment, session.compute) : StepPlan{features};
  const Plan& step = planned.plan;

  Facts lines;
  for (const std::string& name : experiment.data.names()) {
    lines.emplace_back("data." + name, describe_set(experiment, name));
  }
  if (experiment.uses_side_set()) {
    if (const std::string found = look_for_shortcuts(experiment.data, session.compute.threads);
        !found.empty()) {
      lines.emplace_back("shortcuts", found);
    }
  }
  const BatchLayout batch = experiment.train.batch;
  lines.emplace_back("images",
                     describe_shape(experiment.data.shape()) +
                         (experiment.data.is_size_assumed() ? " (assumed: set data.main.size)" : ""));
  if (!experiment.data.channel_names().empty()) {
    lines.emplace_back("channels", join(experiment.data.channel_names()));
  }
  if (const std::optional<Components>& components = experiment.components()) {
    for (const Component& component : components->list()) {
      lines.emplace_back("component", component.name + ": " + describe_shape(component.shape));
    }
  }
  if (trains) {
    if (experiment.sources.are_enlarged()) {
      const ImageShape held = experiment.sources.at("");
      lines.emplace_back("crops",
                         fmt::format("cut from {}x{}, by views.source_scale", held.height, held.width));
    }
    lines.emplace_back("batch", fmt::format("{} main and {} side rows, {} views", batch.main_rows,
                                            batch.side_rows, experiment.views.size()));
    lines.emplace_back("steps", describe_steps(experiment));
  }
  if (const StoredWeights* weights = experiment.weights.stored()) {
    lines.emplace_back("weights", weights->file);
  } else if (const std::string& reason = experiment.weights.absence(); !reason.empty()) {
    lines.emplace_back("weights", fmt::format("absent, so planned from the declared options ({})", reason));
  }
  if (experiment.teacher() != nullptr) {
    lines.emplace_back("teacher", experiment.teacher()->describe());
  }
  lines.emplace_back("parameters", describe_parameters(experiment.model));
  lines.emplace_back("memory",
                     fmt::format("{} planned on {} in {}: {} for a step, {} for weights and optimiser state",
                                 format_bytes(step.total_bytes()), session.compute.backend.name(),
                                 session.compute.precision(), format_bytes(step.memory().arena_bytes),
                                 format_bytes(step.state_bytes())));
  if (step.parts() > 1) {
    lines.emplace_back("parts", fmt::format("the batch runs in {} parts, to fit in {}", step.parts(),
                                            format_bytes(session.compute.memory_limit)));
  }

  if (trains && step.total_bytes() > session.compute.memory_limit) {
    remark("warning: `train` would refuse to start here, because train.batch_size {}",
           explain_lack_of_memory(experiment, session.compute, planned));
  }
  return lines;
}

}  // namespace sidelight
