#include "eval/metrics.hpp"

namespace sidelight {
namespace {

double ratio(double part, double whole) {
  return whole == 0 ? 0 : part / whole;
}

}  // namespace

Confusion count_confusion(const Integers& labels, const Integers& predictions, int64_t classes) {
  Confusion confusion(classes, Integers(classes));
  for (size_t sample = 0; sample < labels.size(); ++sample) {
    ++confusion.at(labels[sample]).at(predictions.at(sample));
  }
  return confusion;
}

Metrics summarise(const Confusion& confusion) {
  Metrics sums;
  double samples = 0;
  double true_classes = 0;
  double seen_classes = 0;
  for (size_t label = 0; label < confusion.size(); ++label) {
    double truths = 0;
    double predictions = 0;
    for (size_t other = 0; other < confusion.size(); ++other) {
      truths += static_cast<double>(confusion[label][other]);
      predictions += static_cast<double>(confusion[other][label]);
    }
    const auto hits = static_cast<double>(confusion[label][label]);
    samples += truths;
    true_classes += truths > 0 ? 1 : 0;
    seen_classes += truths + predictions > 0 ? 1 : 0;
    sums.accuracy += hits;
    sums.macro_precision += ratio(hits, predictions);
    sums.macro_recall += ratio(hits, truths);
    sums.macro_f1 += ratio(2 * hits, truths + predictions);
  }
  return {.accuracy = ratio(sums.accuracy, samples),
          .mean_per_class = ratio(sums.macro_recall, true_classes),
          .macro_precision = ratio(sums.macro_precision, seen_classes),
          .macro_recall = ratio(sums.macro_recall, seen_classes),
          .macro_f1 = ratio(sums.macro_f1, seen_classes)};
}

}  // namespace sidelight
