#pragma once

#include "data/sampling/sampler.hpp"
#include "experiment/components.hpp"
#include "experiment/compute.hpp"
#include "experiment/evaluation_settings.hpp"
#include "experiment/frozen_teacher.hpp"
#include "experiment/normalisation.hpp"
#include "experiment/pretrained_settings.hpp"
#include "experiment/sample_weights.hpp"
#include "experiment/starting_state.hpp"
#include "experiment/starting_weights.hpp"
#include "experiment/view_sources.hpp"
#include "plugin/model.hpp"

namespace sidelight {

/// The version of the run folder's layout, which its manifest.toml carries as `format`.
constexpr int64_t run_format = 1;

/// The manifest's tables, in the order of the reference.
inline constexpr const char* manifest_tables[] = {
    "data",       "encoder", "method", "teacher", "regularizer", "components", "views", "optimiser",
    "pretrained", "lora",    "train",  "monitor", "lens",        "eval",       "sweep"};

struct TrainSettings {
  int64_t epochs;
  /// 0 to follow the epochs.
  int64_t steps;
  BatchLayout batch;
  std::string precision;
  /// A checkpoint is written when either has passed since the last.
  int64_t checkpoint_steps;
  double checkpoint_seconds;
  /// A main or side set of up to this many bytes of pixels is decoded once and kept.
  size_t cache_bytes;
  /// SIZE_MAX for whatever the device has.
  size_t memory_limit = SIZE_MAX;

  int64_t total_steps(int64_t steps_per_epoch) const { return steps > 0 ? steps : epochs * steps_per_epoch; }
};

/// All that a manifest describes, validated and with its plugins created. No image has been decoded.
class Experiment {
  // These come first, because the members below are read from them.
  Settings settings_;
  PluginRegistry registry_;
  std::optional<Components> components_;
  bool embeds_components_ = false;
  /// Read only if the method asks for it.
  std::unique_ptr<const FrozenTeacher> teacher_;
  /// Read when it is first needed, so that the method can suggest its size before.
  std::optional<BatchLayout> batch_;
  int64_t class_count_ = 0;

 public:
  explicit Experiment(Manifest manifest, WeightsUse weights_use = WeightsUse::required);
  Experiment(const Experiment&) = delete;
  Experiment& operator=(const Experiment&) = delete;
  ~Experiment() = default;

  const uint64_t seed;
  StartingWeights weights;
  const DataSets data;
  const Model model;
  const TrainSettings train;
  const SampleWeights sample_weights;
  const NormalisationSettings normalisation;
  const PretrainedSettings pretrained;
  /// Each copy of each view that the method declares.
  const std::vector<View> views;
  const ViewSources sources;
  const OptimiserSettings optimiser;
  const std::vector<EvaluationSettings> evaluations;
  const MonitorSettings monitor;
  const KeptSettings kept;
  const StartingState start;
  /// Nothing without a [lens] table.
  const std::optional<LensSettings> lens;

  const Settings& settings() const { return settings_; }
  /// Of the plugins in use, by names of the form "KIND NAME".
  const std::map<std::string, fs::path>& plugin_files() const { return registry_.used(); }
  /// Opens the main set.
  int64_t steps_per_epoch() const { return train.batch.steps_per_epoch(data.open("main")->size()); }
  /// The manifest with every default, as a run stores it.
  Manifest written_out() const;
  /// Empty unless the method embeds components, or the manifest gives it one as its positive.
  const std::optional<Components>& components() const { return components_; }
  /// What the second view shows, in a method that embeds no components. Null for the image itself.
  const Component* positive() const {
    return components_ && !embeds_components_ ? &components_->list().front() : nullptr;
  }
  /// Null unless the method learns from one.
  const FrozenTeacher* teacher() const { return teacher_.get(); }
  /// 0 unless the method trains on labels.
  int64_t class_count() const { return class_count_; }
  /// Whether training or the lens reads data.side.
  bool uses_side_set() const { return train.batch.side_rows > 0 || (lens && lens->set == "side"); }
  /// None without a method.
  std::set<std::string> trained_sets() const;
  /// The sets that are trained on, fitted on or scored.
  std::set<std::string> used_sets() const;
  /// The sets of masks and paired images that components read.
  std::set<std::string> partner_sets() const;

  /// Whether a key or table has no bearing on the weights that training gives, because it only scores them.
  bool is_only_for_evaluation(const std::string& key) const;
  /// With the float types that `train.precision` asks for. Refuses those that the backend lacks,
  /// unless the run has begun elsewhere: its weights are float32, so it can do without bf16.
  Compute compute_on(Backend& backend, int threads, bool has_begun = false) const;
  /// Gives the model's states their starting values.
  void initialise(StateStore& states, DType real) const;
  /// Only those of the frozen teacher, if there is one. No checkpoint has them.
  void initialise_teacher(StateStore& states, DType real) const;

 private:
  const BatchLayout& batch();
  ModelInputs model_inputs(WeightsUse weights_use);
  std::optional<sl::Value> fact_for_plugins(const std::string& name);
  std::vector<View> read_components_and_views();
  std::vector<Shape> view_shapes(const std::vector<ViewDeclaration>& declared);
};

}  // namespace sidelight
