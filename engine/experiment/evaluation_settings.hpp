#pragma once

#include "experiment/data_sets.hpp"

namespace sidelight {

struct ProbeSettings {
  /// Each is one Adam step on the whole fit set.
  int64_t epochs = 200;
  double learning_rate = 0.03;
  /// Whether each image's features are scaled to length 1 first.
  bool is_unit = true;
};

struct KnnSettings {
  int64_t neighbours = 200;
  bool is_euclidean = false;
  double temperature = 0.5;
};

struct EvaluationSettings {
  std::string name;
  /// The names of two [data.*] tables.
  std::string fit;
  std::string score;
  ProbeSettings linear;
  KnnSettings knn;
};

/// Reads each [eval.NAME].
std::vector<EvaluationSettings> read_evaluations(Settings& settings, const DataSets& data);

/// Refuses an evaluation whose sets are present but cannot be scored, and returns what deserves a warning.
std::vector<std::string> check_labels(const EvaluationSettings& evaluation, const Settings& settings,
                                      const DataSets& data);

}  // namespace sidelight
