#include "eval/class_details.hpp"

#include <algorithm>
#include <cmath>

#include "eval/folds.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_classes_with_thresholds = 50;
constexpr size_t most_doubtful_labels = 20;
constexpr size_t most_listed_groups = 1000;

/// The highest probability that this share of the class's images among `rows` reach. NaN if there are none.
double threshold_for(const ClassScores& scores, const Truths& truths, const Integers& rows, int64_t label,
                     double sensitivity) {
  Numbers own;
  for (const int64_t row : rows) {
    if (std::ranges::binary_search(truths[row], label)) {
      own.push_back(scores[row][label]);
    }
  }
  std::ranges::sort(own, std::greater());
  const auto wanted = static_cast<size_t>(std::ceil(sensitivity * static_cast<double>(own.size()) - 1e-9));
  return own.empty() ? NAN : own[std::max<size_t>(wanted, 1) - 1];
}

/// A threshold always reaches its aim on the images that chose it, so each image is judged by that of other
/// groups.
Detail thresholds(const ScoredAnswers& scored, const Classes& classes, const Truths& truths,
                  double sensitivity) {
  const ClassScores& scores = scored.predictions;
  const std::vector<InnerFold> folds = inner_folds(*scored.images, truths);
  const Integers all = fold_rows(Integers(truths.size()), 0, /*is_inside=*/true);
  Detail detail{{"class", "aim", "threshold", "sensitivity", "specificity"}};
  for (int64_t label = 0; label < classes.known; ++label) {
    // By whether the image has the class.
    std::array<double, 2> right{};
    std::array<double, 2> judged{};
    for (const auto& [held_out, others] : folds) {
      const double threshold = threshold_for(scores, truths, others, label, sensitivity);
      for (const int64_t row : std::isnan(threshold) ? Integers() : held_out) {
        const bool has_class = std::ranges::binary_search(truths[row], label);
        right.at(has_class ? 1 : 0) += (scores[row][label] >= threshold) == has_class ? 1 : 0;
        ++judged.at(has_class ? 1 : 0);
      }
    }
    detail.rows.push_back({classes.names[label], sensitivity,
                           threshold_for(scores, truths, all, label, sensitivity), right[1] / judged[1],
                           right[0] / judged[0]});
  }
  return detail;
}

/// How often the likeliest class is right, by tenths of its probability.
Detail calibration(const ClassScores& scores, const Classes& classes, const Truths& truths) {
  struct Bin {
    double images = 0;
    double probability = 0;
    double right = 0;
  };
  std::map<int, Bin> bins;
  for (size_t row = 0; row < scores.size(); ++row) {
    const double probability = std::ranges::max(scores[row]);
    Bin& bin = bins[std::min(static_cast<int>(10 * probability), 9)];
    ++bin.images;
    bin.probability += probability;
    bin.right += classes.decide(scores[row]) == truths[row] ? 1 : 0;
  }
  Detail detail{{"images", "probability", "accuracy"}};
  for (const auto& [tenth, bin] : bins) {
    detail.rows.push_back({bin.images, bin.probability / bin.images, bin.right / bin.images});
  }
  return detail;
}

Detail doubtful_labels(const ScoredAnswers& scored, const Classes& classes, const Truths& truths) {
  const ClassScores& scores = scored.predictions;
  std::multimap<double, int64_t> by_probability;
  for (int64_t row = 0; row < std::ssize(scores); ++row) {
    if (truths[row][0] < classes.known && classes.decide(scores[row]) != truths[row]) {
      by_probability.emplace(scores[row][truths[row][0]], row);
    }
  }
  Detail detail{{"image", "label", "probability", "prediction"}};
  for (auto entry = by_probability.begin();
       entry != by_probability.end() && detail.rows.size() < most_doubtful_labels; ++entry) {
    const auto [probability, row] = *entry;
    detail.rows.push_back({scored.images->name(row), classes.names[truths[row][0]], probability,
                           classes.names[classes.decide(scores[row])[0]]});
  }
  return detail;
}

/// Each group gets the mean of its images' probabilities.
void add_pooled_groups(const ScoredAnswers& scored, const Classes& classes, const Truths& truths,
                       Details& details) {
  const Integers groups = number_groups(*scored.images);
  std::vector<Integers> rows_of(std::ranges::max(groups) + 1);
  for (int64_t row = 0; row < std::ssize(groups); ++row) {
    rows_of[groups[row]].push_back(row);
  }
  const auto has_one_class = [&](const Integers& rows) {
    return std::ranges::all_of(rows, [&](int64_t row) { return truths[row] == truths[rows[0]]; });
  };
  // A few copies do not make a set one of groups.
  if (10 * rows_of.size() > 9 * groups.size()) {
    return;
  }
  Detail each{{"group", "images", "label", "prediction", "probability"}};
  Truths of_groups;
  ClassScores pooled;
  for (const Integers& rows : rows_of) {
    const auto count = static_cast<double>(rows.size());
    Numbers mean(classes.known);
    for (const int64_t row : rows) {
      std::ranges::transform(mean, scored.predictions[row], mean.begin(),
                             [&](double sum, double more) { return sum + more / count; });
    }
    const std::string name = scored.images->group(rows[0]);
    each.rows.push_back({name.empty() ? scored.images->name(rows[0]) : name, count,
                         has_one_class(rows) ? classes.names[truths[rows[0]][0]] : "",
                         classes.names[classes.decide(mean)[0]], std::ranges::max(mean)});
    if (has_one_class(rows)) {
      of_groups.push_back(truths[rows[0]]);
      pooled.push_back(std::move(mean));
    }
  }
  if (each.rows.size() <= most_listed_groups) {
    details["groups"] = std::move(each);
  }
  if (pooled.size() == rows_of.size()) {
    const double score = ClassScorer(classes, of_groups, pooled).measure({})[scored.metric];
    details["pooled"] = {{"groups", "score"}, {{static_cast<double>(pooled.size()), score}}};
  }
}

}  // namespace

Details class_details(const ScoredAnswers& scored, Classes classes, double sensitivity) {
  const Truths truths = classes.number(*scored.images);
  Details details;
  if (classes.known <= most_classes_with_thresholds) {
    details["thresholds"] = thresholds(scored, classes, truths, sensitivity);
  }
  if (!classes.is_multi_label) {
    details["calibration"] = calibration(scored.predictions, classes, truths);
    details["doubtful_labels"] = doubtful_labels(scored, classes, truths);
    add_pooled_groups(scored, classes, truths, details);
  }
  std::erase_if(details, [](const auto& named) { return named.second.rows.empty(); });
  return details;
}

}  // namespace sidelight
