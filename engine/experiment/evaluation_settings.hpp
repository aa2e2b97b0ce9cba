#pragma once

#include "experiment/data_sets.hpp"
#include "experiment/evaluation_kind.hpp"

namespace sidelight {

/// One [eval.NAME] table.
struct EvaluationSettings {
  /// What becomes of scored images that are tied to seen ones. `automatic` drops them unless the tie is in
  /// doubt, `unlabelled` keeps those that only training without labels has seen, and `any` keeps all.
  enum class Overlap { automatic, drop, unlabelled, any };

  std::string name;
  /// Names of [data.*] tables. `score` is empty with folds, and `validate` may be.
  std::string fit;
  std::string score;
  std::string validate;
  /// 0, or how many parts the fit set is cut into, to be scored in turn.
  int64_t folds = 0;
  /// Whether the folds follow the pixels alone, as far as that leaves each class enough to be fitted on.
  bool has_stable_folds = false;
  /// Whether the lens is used only if it scores higher in the fit set.
  bool chooses_lens = false;
  /// The column by whose values the scores are also given. Empty for none.
  std::string by;
  Overlap overlap = Overlap::automatic;
  /// Whether folds of the fit set stand in for `validate`, so that a sweep has something to choose by.
  bool is_cross_validated = false;
  int64_t resamples = 1000;
  /// What validation chooses by and what the verdict is about: one of the kind's metrics, or "auto".
  std::string metric = "auto";
  const EvaluationKind* kind = nullptr;
  /// Holds the kind's own settings.
  std::shared_ptr<const EvaluationNeeds> needs;

  std::set<std::string> sets() const;
};

struct MonitorSettings {
  /// 0 for no monitoring.
  int64_t epochs = 0;
  /// The most that are taken from each set.
  int64_t images = 1000;
};

/// Which checkpoints outlive the next.
struct KeptSettings {
  sl::Integers epochs;
  /// The evaluation whose `validate` set chooses the best. Empty for none.
  std::string best_by;

  /// Whether the one after so many steps is among the epochs.
  bool has(int64_t steps, int64_t steps_per_epoch) const;
};

struct LensSettings {
  /// Without the finder, the lens is a closed form of the side images.
  bool has_finder = true;
  /// What it takes as usual: "side" or "main".
  std::string set = "side";
};

/// Reads each [eval.NAME].
std::vector<EvaluationSettings> read_evaluations(Settings& settings, const DataSets& data);

MonitorSettings read_monitor(Settings& settings, int64_t epochs);

KeptSettings read_kept(Settings& settings, const std::vector<EvaluationSettings>& evaluations,
                       const MonitorSettings& monitor);

std::optional<LensSettings> read_lens(Settings& settings, const DataSets& data);

}  // namespace sidelight
