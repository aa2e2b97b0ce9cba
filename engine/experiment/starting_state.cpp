#include "experiment/starting_state.hpp"

#include <fmt/format.h>

#include "base/run_marks.hpp"
#include "experiment/optimiser_settings.hpp"
#include "plugin/encoder_choice.hpp"

namespace sidelight {
namespace {

constexpr const char* start_key = "train.start_from";

}  // namespace

StartingState::StartingState(Settings& settings, const Model& model, WeightsUse use) {
  const std::optional<fs::path> source =
      settings.path_if_given(start_key, {"A run or kept checkpoint whose [whole "
                                         "state](runs.md#a-new-run-from-anothers-state) this one starts from",
                                         "none"});
  if (!source || use == WeightsUse::none) {
    return;
  }
  if (!model.has_method()) {
    settings.refuse(start_key,
                    "needs a method to train; to use that run's encoder, name it as encoder.weights");
  }
  const fs::path& own_folder = settings.manifest().run_folder;
  if (!own_folder.empty() && fs::exists(own_folder / run_start_name)) {
    reader_ = std::make_unique<SafetensorsReader>(own_folder / run_start_name);
    return;
  }
  if (!holds_run(*source) || !fs::exists(*source / run_checkpoint_name)) {
    settings.refuse(
        start_key,
        fmt::format(
            "is {}, which holds no run with a checkpoint; name a run's folder, or one in its checkpoints/",
            source->string()));
  }
  reader_ = std::make_unique<SafetensorsReader>(*source / run_checkpoint_name);
  compare_tensors(settings, model);
  compare_keys(settings, load_manifest(*source / run_manifest_name));
}

void StartingState::compare_tensors(const Settings& settings, const Model& model) {
  const auto refuse = [&](const std::string& difference) {
    settings.refuse(
        start_key,
        fmt::format("is a run of other networks: {}. Give this run the same ones, or take only that "
                    "run's encoder, as encoder.weights",
                    difference));
  };
  const std::string encoder = model.encoder_path() + ".";
  TensorTypes unused = reader_->types();
  std::vector<std::string> fresh;
  for (const StateDeclaration& state : model.states()) {
    const auto stored = unused.extract(state.name);
    if (!stored && state.name.starts_with(encoder)) {
      refuse("it has no " + state.name);
    } else if (!stored) {
      fresh.push_back(state.name);
    } else if (stored.mapped().shape != state.shape) {
      refuse(fmt::format("its {} is {}, and this run's {}", state.name, format_shape(stored.mapped().shape),
                         format_shape(state.shape)));
    }
  }
  for (const auto& [name, type] : unused) {
    if (name.starts_with(encoder)) {
      refuse("this run has no " + name);
    }
  }
  if (!fresh.empty()) {
    notes_.push_back(fmt::format("warning: {} lacks {} of this run's tensors, such as {}; those start afresh",
                                 start_key, fresh.size(), fresh[0]));
  }
}

/// Shapes do not tell all, such as a transformer's heads.
void StartingState::compare_keys(const Settings& settings, const Manifest& source) {
  const auto value_there = [&](const std::string& key) {
    const auto found = source.entries.find(key);
    return found != source.entries.end() && found->second.value ? format_value(*found->second.value) : "";
  };
  is_of_same_optimiser_ = value_there("optimiser.name") == format_value(optimiser_name(settings));
  for (const auto& [key, value] : settings.resolved()) {
    const bool is_of_networks =
        (table_of(key) == "encoder" && !locates_weights(key)) || key == "method.plugin";
    if (const std::string there = value_there(key);
        is_of_networks && !there.empty() && there != format_value(value)) {
      notes_.push_back(fmt::format("warning: {} was trained with {} = {}, and this run has {}", start_key,
                                   key, there, format_value(value)));
    }
  }
}

HostTensor StartingState::value_of(const StateDeclaration& state, uint64_t seed, DType real) const {
  if (!reader_ || !reader_->types().contains(state.name)) {
    return state.initial_value(seed, real);
  }
  return {{real, state.shape}, reader_->read(state.name).numbers()};
}

}  // namespace sidelight
