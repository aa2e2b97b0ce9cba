#pragma once

#include <array>
#include <span>
#include <string_view>

#include "eval/labels.hpp"

namespace sidelight {

/// Fractions in [0, 1], with 0 / 0 taken as 0.
struct Metrics {
  /// For several labels, the share of the images with all of them right.
  double accuracy = 0;
  /// The mean recall of the classes that occur as truth.
  double mean_per_class = 0;
  /// These average over the classes that occur as truth or as a prediction; for several labels, over all.
  double macro_precision = 0;
  double macro_recall = 0;
  double macro_f1 = 0;
  /// The mean of each class against the rest, where there are images on both sides. NaN if there never are.
  double auc = 0;

  /// By its name in metric_fields.
  double operator[](std::string_view name) const;
};

struct MetricField {
  const char* name;
  /// For readers.
  const char* title;
  double Metrics::* member;
};

constexpr std::array metric_fields{
    MetricField{"accuracy", "accuracy", &Metrics::accuracy},
    MetricField{"mean_per_class", "mean per-class accuracy", &Metrics::mean_per_class},
    MetricField{"macro_precision", "macro precision", &Metrics::macro_precision},
    MetricField{"macro_recall", "macro recall", &Metrics::macro_recall},
    MetricField{"macro_f1", "macro F1", &Metrics::macro_f1},
    MetricField{"auc", "AUC", &Metrics::auc}};

const MetricField& metric_field(std::string_view name);

/// Resolves "auto".
std::string leading_metric(const std::string& name, const Classes& classes);

struct MeanAndDeviation {
  explicit MeanAndDeviation(const Numbers& values);

  double mean = 0;
  /// Of a sample, so NaN for a single value.
  double deviation = 0;
};

/// Counts by [true class][predicted class].
using Confusion = std::vector<Integers>;

struct ClassMetrics {
  /// That have the class, and that are given it.
  double images = 0;
  double predicted = 0;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  double auc = 0;
};

struct RocPoint {
  double false_positive_rate;
  double true_positive_rate;
};

/// A classifier's scores against the truth. Weights say how often each image counts; none means once.
class Scorer {
 public:
  Scorer(Classes classes, Truths truths, const ClassScores& scores);

  int64_t images() const { return std::ssize(truths_); }
  const Truths& truths() const { return truths_; }
  int64_t class_count() const { return std::ssize(classes_.names); }

  /// Leaving the AUC out, as NaN, saves most of the time.
  Metrics measure(std::span<const double> weights = {}, bool with_auc = true) const;
  std::vector<ClassMetrics> by_class(std::span<const double> weights = {}, bool with_auc = true) const;
  /// Empty for several labels.
  Confusion confusion() const;
  /// From (0, 0) to (1, 1). Empty unless there are images with and without the class.
  std::vector<RocPoint> roc(int64_t label) const;

 private:
  struct Ranked {
    int32_t image;
    bool has_label;
    /// Whether the next has a lower score.
    bool ends_tie;
  };

  /// Calls `visit` with the weights of the images without and with the label, down to each different score.
  template <typename Visit>
  void walk_thresholds(int64_t label, std::span<const double> weights, const Visit& visit) const;
  double auc(int64_t label, std::span<const double> weights) const;

  Classes classes_;
  Truths truths_;
  Truths predictions_;
  /// For each class, the images from the highest score down.
  std::vector<std::vector<Ranked>> rankings_;
};

}  // namespace sidelight
