#pragma once

#include <array>
#include <span>
#include <string_view>

#include "eval/labels.hpp"
#include "experiment/evaluation_kind.hpp"

namespace sidelight {

/// A value for each of a kind of evaluation's metrics.
struct Metrics {
  std::span<const MetricField> fields;
  Numbers values;

  /// NaN if there is no such metric.
  double operator[](std::string_view name) const;
};

/// A classifier's metrics. 0 / 0 is taken as 0.
inline constexpr std::array class_metrics{
    // For several labels, the share of the images with all of them right.
    MetricField{"accuracy", "accuracy"},
    // The mean recall of the classes that occur as truth.
    MetricField{.name = "mean_per_class", .title = "mean per-class accuracy", .is_by_class = true},
    // These three average over the classes that occur as truth or as a prediction; for several labels, over
    // all.
    MetricField{.name = "macro_precision", .title = "macro precision", .is_by_class = true},
    MetricField{.name = "macro_recall", .title = "macro recall", .is_by_class = true},
    MetricField{.name = "macro_f1", .title = "macro F1", .is_by_class = true},
    // The mean of each class against the rest, where there are images on both sides. NaN if there never are.
    MetricField{.name = "auc", .title = "AUC", .is_by_class = true, .is_of_pairs = true}};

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

/// Predictions for a set of images, against the truth.
class Scorer {
 public:
  virtual ~Scorer() = default;

  /// `weights` say how often each image counts; without any, each counts once.
  virtual Metrics measure(std::span<const double> weights) const = 0;
  /// The same for one of `resamples` resamples, in which a metric that is too slow may be left as NaN.
  virtual Metrics measure_resample(std::span<const double> weights, int64_t /*resamples*/) const {
    return measure(weights);
  }

  /// The rest is only for predictions of classes.
  virtual int64_t class_of(int64_t /*image*/) const { return no_class; }
  virtual std::vector<ClassMetrics> by_class() const { return {}; }
  virtual Confusion confusion() const { return {}; }

  static constexpr int64_t no_class = -1;
};

/// Gives class_metrics.
class ClassScorer : public Scorer {
 public:
  ClassScorer(Classes classes, Truths truths, const ClassScores& scores);

  Metrics measure(std::span<const double> weights) const override { return average_classes(weights, true); }
  Metrics measure_resample(std::span<const double> weights, int64_t resamples) const override;
  int64_t class_of(int64_t image) const override {
    return truths_[image].empty() ? no_class : truths_[image][0];
  }
  std::vector<ClassMetrics> by_class() const override { return measure_classes({}, true); }
  /// Empty for several labels.
  Confusion confusion() const override;
  /// From (0, 0) to (1, 1). Empty unless there are images with and without the class.
  std::vector<RocPoint> roc(int64_t label) const;

 private:
  struct Ranked {
    int32_t image;
    bool has_label;
    /// Whether the next has a lower score.
    bool ends_tie;
  };

  int64_t images() const { return std::ssize(truths_); }
  int64_t class_count() const { return std::ssize(classes_.names); }
  /// Leaving the AUC out, as NaN, saves most of the time.
  std::vector<ClassMetrics> measure_classes(std::span<const double> weights, bool with_auc) const;
  Metrics average_classes(std::span<const double> weights, bool with_auc) const;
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
