#include "experiment/data_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "experiment/label_checks.hpp"

namespace sidelight {
namespace {

using Warnings = std::vector<std::string>;

void append(Warnings& warnings, Warnings more) {
  std::ranges::move(more, std::back_inserter(warnings));
}

using SetPairs = std::set<std::pair<std::string, std::string>>;

/// The scored set with each set that it should share nothing with.
SetPairs sets_to_keep_apart(const Experiment& experiment, const EvaluationSettings& evaluation) {
  const bool has_folds = evaluation.folds > 0;
  const std::string& scored = has_folds ? evaluation.fit : evaluation.score;
  SetPairs pairs;
  // Where these are the scored set itself, check_labels has a warning of its own.
  for (const std::string& other : {evaluation.fit, evaluation.validate}) {
    if (!other.empty() && other != scored) {
      pairs.emplace(scored, other);
    }
  }
  // Folds are for those with too few images to hold any out of training, so only its labels count there.
  const bool is_held_out = scored != evaluation.fit;
  if (experiment.model.has_method() && (is_held_out || experiment.class_count() > 0)) {
    pairs.emplace(scored, "main");
  }
  if (experiment.train.batch.side_rows > 0 && is_held_out) {
    pairs.emplace(scored, "side");
  }
  return pairs;
}

SetPairs sets_to_keep_apart(const Experiment& experiment) {
  SetPairs pairs;
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    pairs.merge(sets_to_keep_apart(experiment, evaluation));
  }
  return pairs;
}

/// A set, with the hash of each image's pixels if they have been read.
struct MarkedSet {
  const ImageSet& images;
  std::span<const size_t> hashes;

  RowMarks marks(int64_t index) const { return {images, index, hashes.empty() ? 0 : hashes[index]}; }
};

/// By tie, the scored set's rows that have it with the other set, each with the first such row there.
std::map<Tie, std::map<int64_t, int64_t>> find_shared(const MarkedSet& scored, const MarkedSet& other) {
  HeldOutRows held_out;
  for (int64_t index = 0; index < scored.images.size(); ++index) {
    held_out.add(scored.marks(index), index);
  }
  std::map<Tie, std::map<int64_t, int64_t>> shared;
  for (int64_t index = 0; index < other.images.size(); ++index) {
    const RowMarks row = other.marks(index);
    for (const auto& [tie, mark] : row.ties) {
      if (const std::optional<int64_t> found = held_out.find(row, tie)) {
        shared[tie].try_emplace(*found, index);
      }
    }
  }
  return shared;
}

Warnings find_overlaps(const Experiment& experiment, const SetPairs& pairs) {
  Warnings warnings;
  for (const auto& [scored_name, other_name] : pairs) {
    if (scored_name == other_name && experiment.class_count() > 0) {
      warnings.push_back(
          fmt::format("data.{} is scored, but the method trains on its labels, so its scores may be too "
                      "high; score another set",
                      scored_name));
      continue;
    }
    const auto scored = experiment.data.open_if_present(scored_name);
    const auto other = experiment.data.open_if_present(other_name);
    if (scored == nullptr || other == nullptr) {
      continue;
    }
    auto shared = find_shared({*scored}, {*other});
    const std::string start = fmt::format("data.{} is scored, but data.{} has", scored_name, other_name);
    if (const auto& groups = shared[Tie::group]; !groups.empty()) {
      warnings.push_back(
          fmt::format("{} {} of its groups too, such as '{}', so its scores may be too high; split by group",
                      start, groups.size(), scored->group(groups.begin()->first)));
    }
    if (const auto& images = shared[Tie::origin]; !images.empty()) {
      warnings.push_back(fmt::format("{} {} of its images too, such as {}, so its scores may be too high",
                                     start, images.size(), scored->name(images.begin()->first)));
    }
  }
  return warnings;
}

/// Side images must show only the nuisance, and main images are the ones that have more.
Warnings check_side_against_main(const Experiment& experiment) {
  const auto main = experiment.data.open_if_present("main");
  const auto side = experiment.uses_side_set() ? experiment.data.open_if_present("side") : nullptr;
  if (main == nullptr || side == nullptr) {
    return {};
  }
  const auto shared = find_shared({*side}, {*main})[Tie::origin];
  if (shared.empty()) {
    return {};
  }
  if (std::ssize(shared) == side->size() && side->size() == main->size()) {
    experiment.settings().refuse("data.side",
                                 "has the very images of data.main; give it those that show only the "
                                 "nuisance. With `like`, only `boxes` and "
                                 "`ranges` tell the two apart by themselves");
  }
  return {fmt::format(
      "{} of the {} images of data.side are in data.main too, such as {}; side images should show only "
      "the nuisance",
      shared.size(), side->size(), side->name(shared.begin()->first))};
}

/// The same pixels from another file. find_overlaps reports those from the same.
Warnings find_copies(const Experiment& experiment, const std::map<std::string, std::vector<size_t>>& hashes) {
  Warnings warnings;
  for (const auto& [scored_name, other_name] : sets_to_keep_apart(experiment)) {
    if (!hashes.contains(scored_name) || !hashes.contains(other_name)) {
      continue;
    }
    const auto scored = experiment.data.open(scored_name);
    const auto other = experiment.data.open(other_name);
    auto copies =
        find_shared({*scored, hashes.at(scored_name)}, {*other, hashes.at(other_name)})[Tie::pixels];
    std::erase_if(copies,
                  [&](const auto& copy) { return scored->origin(copy.first) == other->origin(copy.second); });
    if (!copies.empty()) {
      warnings.push_back(
          fmt::format("data.{} is scored, but data.{} has copies of {} of its images, such as {} of {}, so "
                      "its scores may be too high",
                      scored_name, other_name, copies.size(), other->name(copies.begin()->second),
                      scored->name(copies.begin()->first)));
    }
  }
  return warnings;
}

/// Whether a later file or --set than that layer gives a key that bears on training.
bool overrides_training(const Experiment& experiment, int layer) {
  return std::ranges::any_of(experiment.settings().manifest().entries, [&](const auto& named) {
    return named.second.layer > layer && !experiment.is_only_for_evaluation(named.first);
  });
}

void check_training_labels(const Settings& settings, const ImageSet& main, int64_t class_count) {
  std::set<int64_t> labels;
  for (int64_t index = 0; index < main.size() && !main.classes().empty(); ++index) {
    labels.insert(main.label(index));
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
  constexpr double most_likely_adam_rate = 0.02;
  if (const OptimiserSettings& optimiser = experiment.optimiser;
      optimiser.is_adam() && optimiser.rate.peak > most_likely_adam_rate &&
      settings.find("optimiser.name") == nullptr) {
    warnings.push_back(
        fmt::format("optimiser.learning_rate is {}, which looks like a rate for SGD or LARS, but the "
                    "default optimiser is a kind of Adam; say which is meant with optimiser.name",
                    optimiser.rate.peak));
  }
  if (const ManifestEntry* format = settings.find("format");
      format && overrides_training(experiment, format->layer)) {
    warnings.emplace_back(
        "a run's manifest has every default written out, so keys that would follow a changed one keep their "
        "old values (the views' size does not follow data.main.size, say); prefer changing the original");
  }
  for (const std::string& name : experiment.used_sets()) {
    append(warnings, data.check(name));
  }
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    append(warnings, check_labels(evaluation, settings, data));
  }
  append(warnings, check_side_against_main(experiment));
  append(warnings, find_overlaps(experiment, sets_to_keep_apart(experiment)));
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

Warnings doubts_about(const Experiment& experiment, const EvaluationSettings& evaluation) {
  Warnings doubts = check_labels(evaluation, experiment.settings(), experiment.data);
  append(doubts, find_overlaps(experiment, sets_to_keep_apart(experiment, evaluation)));
  return doubts;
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
  if (const std::optional<Components>& components = experiment.components()) {
    components->check_pairing();
  }
}

Warnings survey_images(const Experiment& experiment, const Compute& compute) {
  const int threads = compute.threads;
  const bool reads_only_its_share = compute.backend.ranks().count > 1 && !compute.backend.is_gpu();
  Warnings warnings;
  std::map<std::string, std::vector<size_t>> hashes;
  for (const std::string& name : experiment.used_sets()) {
    const bool is_trained_on = name == "main" || name == "side";
    if (is_trained_on && (reads_only_its_share ||
                          !experiment.data.keep_in_memory(name, experiment.train.cache_bytes, threads))) {
      continue;
    }
    UnreadableImages& images = experiment.data.unreadable(name);
    hashes[name] = hash_pixels(images, threads);
    if (std::string summary = images.summary(); !summary.empty()) {
      warnings.push_back(std::move(summary));
    }
  }
  append(warnings, find_copies(experiment, hashes));
  return warnings;
}

}  // namespace sidelight
