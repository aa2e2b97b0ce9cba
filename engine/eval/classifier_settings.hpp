// The keys of an evaluation that classifies.
#pragma once

#include "experiment/evaluation_settings.hpp"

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

struct ClassifierSettings {
  /// The evaluation's.
  std::string name;
  /// "auto" is the AUC for several labels, and else the accuracy.
  std::string metric = "auto";
  bool is_balanced = false;
  bool has_learning_curve = false;
  /// What each class's threshold is to reach.
  double sensitivity = 0.95;
  ProbeSettings linear;
  KnnSettings knn;
  FinetuneSettings finetune;
};

ClassifierSettings read_classifier_settings(Settings& settings, const std::string& table,
                                            const EvaluationSettings& evaluation);

}  // namespace sidelight
