// Percentiles of the resamples are too narrow for a few dozen groups, so only their variance is used.
#include "eval/bootstrap.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.hpp"
#include "base/random.hpp"

namespace sidelight {
namespace {

constexpr size_t most_kept_errors = 1000;

double square_of(double value) {
  return value * value;
}

double t_quantile(double freedom, double tail = 0.025) {
  return -quantile(boost::math::students_t(std::max(freedom, 1.0)), tail);
}

double variance_of(const Numbers& values) {
  return square_of(MeanAndDeviation(values).deviation);
}

std::vector<Metrics> measure_resamples(const Scorer& scorer, const Integers& groups,
                                       const Resampling& resampling) {
  const int64_t group_count = std::ranges::max(groups) + 1;
  std::vector<Metrics> resampled(resampling.count);
  for_each_index("Resampling", resampling.count, resampling.threads, [&](int64_t resample) {
    Random random(0, "bootstrap", resample);
    Numbers draws(group_count);
    for (int64_t draw = 0; draw < group_count; ++draw) {
      ++draws[random.below(group_count)];
    }
    resampled[resample] = scorer.measure_resample(select_items(draws, groups), resampling.count);
  });
  return resampled;
}

/// The number of equal groups that would give the same variance, by Kish's formula. In a metric that counts
/// each class the same, the groups of a rare class weigh more.
double effective_groups(const Integers& groups, const Scorer& scorer, bool is_by_class) {
  const auto class_of = [&](size_t image) {
    return is_by_class ? scorer.class_of(static_cast<int64_t>(image)) : Scorer::no_class;
  };
  std::map<int64_t, double> class_sizes;
  for (size_t image = 0; image < groups.size(); ++image) {
    ++class_sizes[class_of(image)];
  }
  Numbers weights(std::ranges::max(groups) + 1);
  for (size_t image = 0; image < groups.size(); ++image) {
    weights[groups[image]] += 1 / class_sizes[class_of(image)];
  }
  const double squares = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
  return std::max(square_of(static_cast<double>(class_sizes.size())) / squares, 2.0);
}

// Resampling the predictions cannot see what chance has done to the fitting. These three allow for that, with
// constants from simulations such as those of the tests.

/// Roughly how much of what a classifier has learnt from that many groups is noise. At chance, or without an
/// AUC, all of it is.
double share_of_noise(double auc, double groups) {
  const double squared_deviations = auc > 0.5 ? 3 * groups * square_of(auc - 0.5) : 0;
  return 1 / (1 + squared_deviations / 16);
}

/// Each image helps to fit the classifiers of the other folds, so a chance likeness of two counts twice.
double variance_factor_of_folds(double noise, bool is_of_pairs) {
  return (1.1 + 0.45 * noise) * (is_of_pairs ? 1.15 : 1);
}

/// One of two equal encoders may suit this fit set better. That matters where a classifier is part signal and
/// part noise, and far more groups are scored than fitted on.
double variance_factor_of_fit_set(double noise, double scored_for_each_fitted) {
  return 1 + noise * (1 - noise) * scored_for_each_fitted;
}

/// For a share of that many independent trials.
Interval wilson_interval(double share, double trials, double quantile) {
  const double pull = square_of(quantile) / trials;
  const double half = std::sqrt(pull * share * (1 - share) + square_of(pull) / 4);
  return {std::clamp((share + pull / 2 - half) / (1 + pull), 0.0, share),
          std::clamp((share + pull / 2 + half) / (1 + pull), share, 1.0)};
}

Interval logit_interval(double share, double margin) {
  const double odds_factor = std::exp(margin / (share * (1 - share)));
  return {share / (share + (1 - share) * odds_factor), share / (share + (1 - share) / odds_factor)};
}

/// A Wilson interval for as many trials as would have that variance, after Korn and Graubard. If `is_smooth`,
/// as a mean of pairs or of groups' shares is, the variance falls faster towards 1, which the logit follows.
Interval interval_of_share(double score, double variance, double freedom, double images, bool is_smooth) {
  const double quantile = t_quantile(freedom);
  constexpr double rounding = 1e-12;
  // With every image right, the resamples are all alike, but the next group may still fail.
  if (variance < rounding || score * (1 - score) < rounding) {
    return wilson_interval(std::clamp(score, 0.0, 1.0), freedom + 1, quantile);
  }
  if (is_smooth) {
    return logit_interval(score, quantile * std::sqrt(variance));
  }
  // Wilson's own quantile is the normal one, which is right where each image is a group.
  return wilson_interval(score, score * (1 - score) / variance * images / (images - 1),
                         quantile * 1.96 / t_quantile(images - 1));
}

Interval student_interval(double score, double variance, double freedom, bool is_error) {
  const double margin = t_quantile(freedom) * std::sqrt(variance);
  return is_error ? Interval{std::max(score - margin, 0.0), score + margin}
                  : Interval{score - margin, std::min(score + margin, 1.0)};
}

/// One side of a difference: the mean over its seeds.
struct SeedMean {
  SeedMean(const std::vector<Estimate>& estimates, size_t resamples) : errors(resamples) {
    const auto seeds = static_cast<double>(estimates.size());
    Numbers at_seeds(estimates.size());
    double shown_by_resamples = 0;
    for (size_t resample = 0; resample < resamples; ++resample) {
      std::ranges::transform(estimates, at_seeds.begin(),
                             [&](const Estimate& one) { return one.errors.values[resample]; });
      const MeanAndDeviation spread(at_seeds);
      errors[resample] = spread.mean;
      shown_by_resamples += square_of(spread.deviation) / seeds / static_cast<double>(resamples - 1);
    }
    std::ranges::transform(estimates, at_seeds.begin(), &Estimate::score);
    score = MeanAndDeviation(at_seeds).mean;
    if (seeds > 1) {
      // Seeds differ partly by luck on these images, which is in the errors already.
      const double variance = variance_of(at_seeds) / seeds;
      added_variance = std::max(variance - shown_by_resamples, 0.0);
      doubt = added_variance > 0 ? square_of(variance) / (seeds - 1) : 0;
    }
  }

  double score = 0;
  Numbers errors;
  double added_variance = 0;
  /// Its term in Satterthwaite's formula for the degrees of freedom.
  double doubt = 0;
};

}  // namespace

Uncertainty bootstrap(const Scorer& scorer, const Integers& groups, const Resampling& resampling) {
  const int64_t group_count = std::ranges::max(groups) + 1;
  if (group_count < 2 || resampling.count < 2) {
    return {};
  }
  const std::vector<Metrics> resampled = measure_resamples(scorer, groups, resampling);
  const Metrics metrics = scorer.measure({});
  const auto fitted = static_cast<double>(resampling.fitted_groups);
  const double noise = share_of_noise(metrics["auc"], fitted);
  const double of_fit_set = variance_factor_of_fit_set(noise, static_cast<double>(group_count) / fitted);
  Uncertainty uncertainty;
  for (const MetricField& field : metrics.fields) {
    Numbers values(resampled.size());
    std::ranges::transform(resampled, values.begin(),
                           [&](const Metrics& resample) { return resample[field.name]; });
    Numbers defined = values;
    std::erase_if(defined, [](double value) { return std::isnan(value); });
    if (defined.size() < 2) {
      uncertainty.intervals[field.name] = {NAN, NAN};
      continue;
    }
    const double worth = effective_groups(groups, scorer, field.is_by_class);
    const double factor = worth / (worth - 1) *
                          (resampling.is_of_folds ? variance_factor_of_folds(noise, field.is_of_pairs) : 1);
    // Few resamples tell the variance as badly as few groups do.
    const double freedom = std::min(worth - 1, static_cast<double>(defined.size() - 1));
    const double score = metrics[field.name];
    const double variance = factor * variance_of(defined);
    const bool is_smooth =
        field.is_of_pairs || field.is_mean_of_shares || std::ssize(groups) >= 2 * group_count;
    uncertainty.intervals[field.name] =
        field.is_share
            ? interval_of_share(score, variance, freedom, static_cast<double>(groups.size()), is_smooth)
            : student_interval(score, variance, freedom, field.is_error);
    if (field.is_correlation) {
      double& low = uncertainty.intervals[field.name][0];
      low = std::max(low, -1.0);
    }
    if (field.name == resampling.metric) {
      const double mean = MeanAndDeviation(defined).mean;
      values.resize(std::min(values.size(), most_kept_errors));
      for (double& value : values) {
        // Rounded, because they are saved.
        value =
            std::isnan(value) ? 0 : std::round((value - mean) * std::sqrt(factor * of_fit_set) * 1e5) / 1e5;
      }
      uncertainty.errors = {std::move(values), freedom};
    }
  }
  return uncertainty;
}

Interval interval_of_difference(const std::vector<Estimate>& first, const std::vector<Estimate>& second,
                                int64_t images, double tail) {
  size_t resamples = SIZE_MAX;
  double freedom = HUGE_VAL;
  for (const std::vector<Estimate>* side : {&first, &second}) {
    for (const Estimate& one : *side) {
      if (one.errors.values.size() < 2 || std::isnan(one.score + one.errors.freedom)) {
        return {NAN, NAN};
      }
      resamples = std::min(resamples, one.errors.values.size());
      freedom = std::min(freedom, std::max(one.errors.freedom, 1.0));
    }
  }
  const SeedMean ahead(first, resamples);
  const SeedMean behind(second, resamples);
  Numbers errors(resamples);
  std::ranges::transform(ahead.errors, behind.errors, errors.begin(), std::minus());
  // As if they differed on one more image, since a handful that all fall one way prove little.
  const double of_images = variance_of(errors) + 1 / square_of(static_cast<double>(images));
  const double variance = of_images + ahead.added_variance + behind.added_variance;
  if (!std::isfinite(square_of(variance))) {
    return {NAN, NAN};
  }
  const double joint_freedom =
      square_of(variance) / (square_of(of_images) / freedom + ahead.doubt + behind.doubt);
  const double margin = t_quantile(joint_freedom, tail) * std::sqrt(variance);
  return {ahead.score - behind.score - margin, ahead.score - behind.score + margin};
}

}  // namespace sidelight
