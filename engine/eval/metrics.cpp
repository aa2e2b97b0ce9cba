#include "eval/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sidelight {
namespace {

double ratio(double part, double whole) {
  return whole == 0 ? 0 : part / whole;
}

double weight_of(std::span<const double> weights, int64_t image) {
  return weights.empty() ? 1 : weights[image];
}

}  // namespace

double Metrics::operator[](std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &MetricField::name);
  return found == fields.end() ? NAN : values[found - fields.begin()];
}

std::string leading_metric(const std::string& name, const Classes& classes) {
  return name != "auto" ? name : classes.is_multi_label ? "auc" : "accuracy";
}

MeanAndDeviation::MeanAndDeviation(const Numbers& values) {
  const auto count = static_cast<double>(values.size());
  mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) {
    squares += (value - mean) * (value - mean);
  }
  deviation = values.size() > 1 ? std::sqrt(squares / (count - 1)) : NAN;
}

ClassScorer::ClassScorer(Classes classes, Truths truths, const ClassScores& scores)
    : classes_(std::move(classes)), truths_(std::move(truths)), rankings_(classes_.names.size()) {
  for (const Numbers& row : scores) {
    predictions_.push_back(classes_.decide(row));
  }
  std::vector<std::pair<double, int32_t>> order(images());
  for (int64_t label = 0; label < class_count(); ++label) {
    for (int32_t image = 0; image < images(); ++image) {
      order[image] = {label < std::ssize(scores[image]) ? -scores[image][label] : 0, image};
    }
    std::ranges::sort(order);
    for (size_t place = 0; place < order.size(); ++place) {
      const auto [score, image] = order[place];
      rankings_[label].push_back({image, std::ranges::binary_search(truths_[image], label),
                                  place + 1 == order.size() || order[place + 1].first != score});
    }
  }
}

template <typename Visit>
void ClassScorer::walk_thresholds(int64_t label, std::span<const double> weights, const Visit& visit) const {
  double without = 0;
  double with = 0;
  for (const Ranked& ranked : rankings_[label]) {
    const double weight = weight_of(weights, ranked.image);
    with += ranked.has_label ? weight : 0;
    without += ranked.has_label ? 0 : weight;
    if (ranked.ends_tie) {
      visit(without, with);
    }
  }
}

double ClassScorer::auc(int64_t label, std::span<const double> weights) const {
  double area = 0;
  double last_without = 0;
  double last_with = 0;
  walk_thresholds(label, weights, [&](double without, double with) {
    area += (without - last_without) * (with + last_with) / 2;
    last_without = without;
    last_with = with;
  });
  return last_without > 0 && last_with > 0 ? area / (last_without * last_with) : NAN;
}

std::vector<RocPoint> ClassScorer::roc(int64_t label) const {
  std::vector<RocPoint> points{{0, 0}};
  walk_thresholds(label, {}, [&](double without, double with) { points.push_back({without, with}); });
  const RocPoint all = points.back();
  if (all.false_positive_rate == 0 || all.true_positive_rate == 0) {
    return {};
  }
  for (RocPoint& point : points) {
    point = {point.false_positive_rate / all.false_positive_rate,
             point.true_positive_rate / all.true_positive_rate};
  }
  return points;
}

std::vector<ClassMetrics> ClassScorer::measure_classes(std::span<const double> weights, bool with_auc) const {
  std::vector<ClassMetrics> all(class_count());
  Numbers hits(class_count());
  for (int64_t image = 0; image < images(); ++image) {
    const double weight = weight_of(weights, image);
    for (const int64_t label : truths_[image]) {
      all[label].images += weight;
    }
    for (const int64_t label : predictions_[image]) {
      all[label].predicted += weight;
      hits[label] += std::ranges::binary_search(truths_[image], label) ? weight : 0;
    }
  }
  for (int64_t label = 0; label < class_count(); ++label) {
    ClassMetrics& one = all[label];
    one.precision = ratio(hits[label], one.predicted);
    one.recall = ratio(hits[label], one.images);
    one.f1 = ratio(2 * hits[label], one.images + one.predicted);
    one.auc = with_auc ? auc(label, weights) : NAN;
  }
  return all;
}

Metrics ClassScorer::average_classes(std::span<const double> weights, bool with_auc) const {
  double right_images = 0;
  double all_images = 0;
  for (int64_t image = 0; image < images(); ++image) {
    all_images += weight_of(weights, image);
    right_images += truths_[image] == predictions_[image] ? weight_of(weights, image) : 0;
  }
  ClassMetrics sums;
  double true_classes = 0;
  double averaged_classes = 0;
  double ranked_classes = 0;
  for (const ClassMetrics& one : measure_classes(weights, with_auc)) {
    true_classes += one.images > 0 ? 1 : 0;
    averaged_classes += classes_.is_multi_label || one.images + one.predicted > 0 ? 1 : 0;
    ranked_classes += std::isnan(one.auc) ? 0 : 1;
    sums.precision += one.precision;
    sums.recall += one.recall;
    sums.f1 += one.f1;
    sums.auc += std::isnan(one.auc) ? 0 : one.auc;
  }
  return {class_metrics,
          {ratio(right_images, all_images), ratio(sums.recall, true_classes),
           ratio(sums.precision, averaged_classes), ratio(sums.recall, averaged_classes),
           ratio(sums.f1, averaged_classes), ranked_classes > 0 ? sums.auc / ranked_classes : NAN}};
}

Metrics ClassScorer::measure_resample(std::span<const double> weights, int64_t resamples) const {
  // About a minute's work.
  constexpr int64_t most_ranked = 20'000'000'000;
  return average_classes(weights, images() * class_count() <= most_ranked / resamples);
}

Confusion ClassScorer::confusion() const {
  if (classes_.is_multi_label) {
    return {};
  }
  Confusion counts(class_count(), Integers(class_count()));
  for (int64_t image = 0; image < images(); ++image) {
    ++counts[truths_[image][0]][predictions_[image][0]];
  }
  return counts;
}

}  // namespace sidelight
