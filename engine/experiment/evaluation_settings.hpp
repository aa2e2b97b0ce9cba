#pragma once

#include "experiment/data_sets.hpp"

namespace sidelight {

/// What a classifier's images go through while it is fitted. `views` is the first view's augmentation.
enum class FitAugmentation { none, flip, views };

struct ProbeSettings {
  enum class Optimiser { lbfgs, adam, sgd };

  Optimiser optimiser = Optimiser::lbfgs;
  /// For L-BFGS, the most iterations.
  int64_t epochs = 1000;
  /// Each pair of a rate and a penalty is fitted, and the validation set chooses.
  Numbers learning_rates{0.03};
  /// Times half the squared weights, against the loss summed over the images. Empty for L-BFGS to choose one.
  Numbers penalties{1};
  /// The rate falls to this share along half a cosine.
  double end_factor = 1;
  /// 0 for the whole set.
  int64_t batch_size = 0;
  FitAugmentation augmentation = FitAugmentation::none;
  /// Whether each image's features are scaled to length 1 first, and then each column is standardised.
  bool is_unit = true;
  bool is_standardised = true;
  int64_t repeats = 1;
};

struct KnnSettings {
  /// 0 for a number that suits the fit set.
  int64_t neighbours = 0;
  bool is_euclidean = false;
  double temperature = 0.5;
};

struct FinetuneSettings {
  /// 0 for no fine-tuning.
  int64_t epochs = 0;
  double learning_rate = 3e-4;
  double weight_decay = 0.01;
  int64_t batch_size = 64;
  FitAugmentation augmentation = FitAugmentation::views;
};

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
  Overlap overlap = Overlap::automatic;
  /// Whether folds of the fit set stand in for `validate`, so that a sweep has something to choose by.
  bool is_cross_validated = false;
  int64_t resamples = 1000;
  bool is_balanced = false;
  /// What selects and what the verdict is about. "auto" is the AUC for several labels, and else the accuracy.
  std::string metric = "auto";
  ProbeSettings linear;
  KnnSettings knn;
  FinetuneSettings finetune;

  std::set<std::string> sets() const;
};

struct MonitorSettings {
  /// 0 for no monitoring.
  int64_t epochs = 0;
  /// The most that are taken from each set.
  int64_t images = 1000;
};

struct LensSettings {
  /// Without the finder, the lens is a closed form of the side images.
  bool has_finder = true;
};

/// Reads each [eval.NAME].
std::vector<EvaluationSettings> read_evaluations(Settings& settings, const DataSets& data);

MonitorSettings read_monitor(Settings& settings, int64_t epochs);

std::optional<LensSettings> read_lens(Settings& settings, const DataSets& data);

}  // namespace sidelight
