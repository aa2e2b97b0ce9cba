#include "experiment/data_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "data/sets/image_part.hpp"
#include "experiment/evaluation_rows.hpp"
#include "experiment/label_checks.hpp"

namespace sidelight {
namespace {

using Warnings = std::vector<std::string>;

void append(Warnings& warnings, Warnings more) {
  std::ranges::move(more, std::back_inserter(warnings));
}

/// A set's makers had a reason for their splits, such as a hospital that only the test set has.
void refuse_draws_across_splits(const Experiment& experiment, const std::string& name) {
  const DataSource& source = experiment.data.source(name);
  if (!source.dataset.empty() || experiment.data.open_if_present(name) == nullptr ||
      source.rows()->mixed_splits.empty()) {
    return;
  }
  const bool has_folds = std::ranges::any_of(
      experiment.evaluations,
      [&](const EvaluationSettings& evaluation) { return evaluation.folds > 0 && evaluation.fit == name; });
  if (has_folds || source.rows()->is_fraction) {
    const std::vector<std::string>& splits = source.rows()->mixed_splits;
    experiment.settings().refuse("data." + name + ".split",
                                 fmt::format("is required, because the images come in the splits {}, which "
                                             "{} would mix; name the one to use, or list "
                                             "them all to mix them on purpose",
                                             join(splits), has_folds ? "folds" : "`fraction`"));
  }
}

/// Side images must show only the nuisance, and main images are the ones that have more.
Warnings check_side_against_main(const Experiment& experiment) {
  const auto main = experiment.data.open_if_present("main");
  const auto side = experiment.uses_side_set() ? experiment.data.open_if_present("side") : nullptr;
  if (main == nullptr || side == nullptr) {
    return {};
  }
  const auto identity = [](const Origin& origin) {
    return std::tuple(origin.image, origin.region.top, origin.region.left, origin.region.height,
                      origin.region.width);
  };
  std::map<decltype(identity({})), int64_t> side_rows;
  for (int64_t index = 0; index < side->size(); ++index) {
    side_rows.emplace(identity(side->origin(index)), index);
  }
  std::set<int64_t> shared;
  for (int64_t index = 0; index < main->size(); ++index) {
    if (const auto found = side_rows.find(identity(main->origin(index))); found != side_rows.end()) {
      shared.insert(found->second);
    }
  }
  if (shared.empty()) {
    return {};
  }
  if (std::ssize(shared) == side->size() && side->size() == main->size()) {
    experiment.settings().refuse("data.side",
                                 "has the very images of data.main; give it those that show only the "
                                 "nuisance. With `like`, only `boxes`, `masks` and "
                                 "`ranges` tell the two apart by themselves");
  }
  return {fmt::format(
      "{} of the {} images of data.side are in data.main too, such as {}; side images should show only "
      "the nuisance",
      shared.size(), side->size(), side->name(*shared.begin()))};
}

void check_training_labels(const Settings& settings, const ImageSet& main, int64_t class_count) {
  std::set<int64_t> labels;
  for (int64_t index = 0; index < main.size() && !main.classes().empty(); ++index) {
    labels.insert(main.label(index));
  }
  if (labels.contains(-1)) {
    settings.refuse("data.main",
                    "has images without a label, but the method trains on labels; fill those in, or leave "
                    "them out with `where`");
  }
  if (labels.size() < 2) {
    settings.refuse("data.main",
                    "needs images of at least two classes, because the method trains on labels; put each "
                    "image in a folder named after its class, or name a table's label column");
  }
  if (class_count != std::ssize(main.classes())) {
    settings.refuse("data.main.class_count",
                    fmt::format("is {}, but the set has {} classes; remove it, and start a new run",
                                class_count, main.classes().size()));
  }
}

/// A config does not say in what unit its bands were, such as reflectance from 0 to 1 or to 10,000.
Warnings check_scale_of_bands(const Experiment& experiment) {
  const std::optional<ChannelStatistics>& given = experiment.normalisation.given;
  const auto main = experiment.weights.has_band_statistics() && given &&
                            experiment.settings().find("data.main.mean") == nullptr
                        ? experiment.data.open_if_present("main")
                        : nullptr;
  if (main == nullptr || main->size() == 0) {
    return {};
  }
  Integers some(std::min<int64_t>(main->size(), 16));
  for (int64_t place = 0; place < std::ssize(some); ++place) {
    some[place] = place * main->size() / std::ssize(some);
  }
  const ChannelStatistics own = measure_channels(*select_images(main, some), 1);
  const auto size_of_values = [](const ChannelStatistics& statistics) {
    return std::transform_reduce(statistics.mean.begin(), statistics.mean.end(), statistics.deviation.begin(),
                                 0.0, std::plus(),
                                 [](double mean, double deviation) { return std::hypot(mean, deviation); });
  };
  const double ratio = size_of_values(own) / size_of_values(*given);
  if (ratio > 0.1 && ratio < 10) {
    return {};
  }
  return {
      fmt::format("the values of data.main are about {:.2g} times those of the `mean` and `std` that come "
                  "with encoder.weights, so "
                  "they seem to be in another unit; give data.main.mean and data.main.std in the files' unit",
                  ratio)};
}

}  // namespace

Warnings check_data(const Experiment& experiment) {
  const Settings& settings = experiment.settings();
  const DataSets& data = experiment.data;
  Warnings warnings;
  if (experiment.weights.is_normalisation_assumed() && experiment.normalisation.given &&
      settings.find("data.main.mean") == nullptr) {
    warnings.emplace_back(
        "encoder.weights do not say how their images were normalised, so ImageNet's statistics are used");
  }
  if (!experiment.weights.channel_note().empty()) {
    warnings.push_back(experiment.weights.channel_note());
  }
  append(warnings, check_scale_of_bands(experiment));
  constexpr double most_likely_adam_rate = 0.02;
  if (const OptimiserSettings& optimiser = experiment.optimiser;
      optimiser.is_adam() && optimiser.rate.peak > most_likely_adam_rate &&
      settings.find("optimiser.name") == nullptr) {
    warnings.push_back(
        fmt::format("optimiser.learning_rate is {}, which looks like a rate for SGD or LARS, but the "
                    "default optimiser is a kind of Adam; say which is meant with optimiser.name",
                    optimiser.rate.peak));
  }
  for (const std::string& name : experiment.used_sets()) {
    append(warnings, data.check(name));
    refuse_draws_across_splits(experiment, name);
  }
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    append(warnings, evaluation.needs->check_sets(experiment, evaluation));
    check_evaluation_rows(experiment, evaluation);
  }
  append(warnings, check_side_against_main(experiment));
  for (const std::string& name : data.names()) {
    if (name != "side" && !experiment.used_sets().contains(name) &&
        !experiment.partner_sets().contains(name)) {
      warnings.push_back(
          fmt::format("data.{} is not used: training reads only data.main and data.side, and no [eval.NAME] "
                      "or [components.NAME] table names it",
                      name));
    }
  }
  return warnings;
}

void check_training_data(const Experiment& experiment) {
  experiment.model.need_method();
  const Settings& settings = experiment.settings();
  const BatchLayout batch = experiment.train.batch;
  const auto main = experiment.data.open_if_present("main");
  if (main == nullptr) {
    return;
  }
  if (main->size() < 2) {
    settings.refuse("data.main", "has one image, and training needs at least two");
  }
  if (main->size() < batch.main_rows) {
    settings.refuse(
        "train.batch_size",
        fmt::format("is {}, which takes {} main images a step, but data.main has only {}; lower it",
                    batch.rows(), batch.main_rows, main->size()));
  }
  if (experiment.class_count() > 0) {
    check_training_labels(settings, *main, experiment.class_count());
  }
  experiment.sample_weights.of(*main);
  if (const std::optional<Components>& components = experiment.components()) {
    components->check_pairing();
  }
}

Warnings survey_images(const Experiment& experiment, const Compute& compute, size_t cache_bytes) {
  const int threads = compute.threads;
  const bool reads_only_its_share = compute.backend.ranks().count > 1 && !compute.backend.is_gpu();
  Warnings warnings;
  bool has_read_all = true;
  for (const std::string& name : experiment.used_sets()) {
    const bool is_trained_on = name == "main" || name == "side";
    if (is_trained_on &&
        (reads_only_its_share || !experiment.data.keep_in_memory(name, cache_bytes, threads))) {
      has_read_all = false;
      continue;
    }
    experiment.data.pixel_hashes(name, threads);
    if (std::string summary = experiment.data.unreadable(name).summary(); !summary.empty()) {
      warnings.push_back(std::move(summary));
    }
  }
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    if (has_read_all) {
      choose_evaluation_rows(experiment, evaluation, threads);
    }
  }
  return warnings;
}

}  // namespace sidelight
