#include "experiment/evaluation_settings.hpp"

#include <sidelight/limits.hpp>

#include <algorithm>

#include "base/text.hpp"

namespace sidelight {
namespace {

using Optimiser = ProbeSettings::Optimiser;

struct Protocol {
  ProbeSettings probe;
  std::string metric;
};

std::map<std::string, Protocol> protocols() {
  const ProbeSettings in_batches{.optimiser = Optimiser::adam,
                                 .epochs = 100,
                                 .learning_rates = {1e-3},
                                 .penalties = {0},
                                 .batch_size = 256,
                                 .is_unit = false,
                                 .is_standardised = false};
  ProbeSettings cifar = in_batches;
  cifar.optimiser = Optimiser::sgd;
  cifar.learning_rates = {0.2};
  cifar.end_factor = 0.01;
  cifar.augmentation = FitAugmentation::flip;
  cifar.is_unit = true;

  ProbeSettings colonoscopy = in_batches;
  colonoscopy.epochs = 20;
  colonoscopy.learning_rates = {1e-3, 5e-4, 1e-4};
  colonoscopy.repeats = 3;

  ProbeSettings augmented = in_batches;
  augmented.augmentation = FitAugmentation::views;

  return {{"logistic", {{}, "auto"}},
          {"cifar", {cifar, "auto"}},
          {"colonoscopy", {colonoscopy, "macro_f1"}},
          {"augmented", {augmented, "mean_per_class"}}};
}

template <typename Choice>
Choice read_choice(Settings& settings, const std::string& key, Choice fallback,
                   const std::map<std::string, Choice>& choices) {
  const auto usual = std::ranges::find(choices, fallback, &std::map<std::string, Choice>::value_type::second);
  return choices.at(settings.get(key, usual->first, sl::one_of(names_in(choices))));
}

FitAugmentation read_augmentation(Settings& settings, const std::string& key, FitAugmentation fallback) {
  using enum FitAugmentation;
  return read_choice(settings, key, fallback, {{"none", none}, {"flip", flip}, {"views", views}});
}

/// Reads the key if it is absent or text, which must then be "auto".
bool is_left_to_choose(Settings& settings, const std::string& key) {
  const ManifestEntry* entry = settings.find(key);
  if (entry != nullptr && (!entry->value || entry->value->kind() != SL_TEXT)) {
    return false;
  }
  settings.get<std::string>(key, "auto", sl::one_of({"auto"}));
  return true;
}

/// A number, or a list for the validation set to choose from.
Numbers read_candidates(Settings& settings, const std::string& key, const Numbers& fallback,
                        const Attributes& limits) {
  const ManifestEntry* entry = settings.find(key);
  const bool is_list = entry != nullptr ? !entry->items.empty() : fallback.size() > 1;
  return is_list ? settings.get(key, fallback, limits) : Numbers{settings.get(key, fallback[0], limits)};
}

void read_descent(Settings& settings, const std::string& table, ProbeSettings& probe) {
  probe.learning_rates =
      read_candidates(settings, table + ".learning_rate", probe.learning_rates, {{"above", 0}, {"max", 100}});
  probe.end_factor = settings.get(table + ".end_factor", probe.end_factor, sl::between(0, 1));
  probe.batch_size = settings.get(table + ".batch_size", probe.batch_size, sl::between(0, 1 << 20));
  probe.augmentation = read_augmentation(settings, table + ".augment", probe.augmentation);
  probe.repeats = settings.get(table + ".repeats", probe.repeats, sl::between(1, 100));
  if (probe.repeats > 1 && probe.batch_size == 0) {
    settings.mark_idle(table + ".repeats", table + ".batch_size",
                       "on one batch, whose order is of no account");
  }
}

ProbeSettings read_probe(Settings& settings, const std::string& table, ProbeSettings probe) {
  using enum Optimiser;
  const Optimiser of_protocol = probe.optimiser;
  // L-BFGS has no rate, so giving one asks for Adam.
  const bool has_rate = settings.find(table + ".learning_rate") != nullptr;
  probe.optimiser =
      read_choice(settings, table + ".optimiser", of_protocol == lbfgs && has_rate ? adam : of_protocol,
                  {{"lbfgs", lbfgs}, {"adam", adam}, {"sgd", sgd}});
  if (probe.optimiser == lbfgs) {
    probe = {.is_unit = probe.is_unit, .is_standardised = probe.is_standardised};
    for (const char* name : {"learning_rate", "end_factor", "batch_size", "augment", "repeats"}) {
      settings.mark_idle(key_in(table, name), table + ".optimiser", "on L-BFGS");
    }
  } else {
    if (of_protocol == lbfgs) {
      probe.epochs = 200;
      probe.penalties = {0};
    }
    read_descent(settings, table, probe);
  }
  probe.epochs = settings.get(table + ".epochs", probe.epochs, sl::between(1, 1e6));
  probe.penalties = probe.optimiser == lbfgs && is_left_to_choose(settings, table + ".l2")
                        ? Numbers()
                        : read_candidates(settings, table + ".l2", probe.penalties, sl::at_least(0));
  probe.is_unit = settings.get(table + ".unit", probe.is_unit);
  probe.is_standardised = settings.get(table + ".standardise", probe.is_standardised);
  return probe;
}

KnnSettings read_knn(Settings& settings, const std::string& table) {
  KnnSettings knn;
  if (!is_left_to_choose(settings, table + ".neighbours")) {
    knn.neighbours = settings.get<int64_t>(table + ".neighbours", 1, sl::at_least(1));
  }
  knn.is_euclidean =
      read_choice(settings, table + ".metric", false, {{"cosine", false}, {"euclidean", true}});
  if (knn.is_euclidean) {
    settings.mark_idle(table + ".temperature", table + ".metric", "on Euclidean distances");
  } else {
    knn.temperature = settings.get(table + ".temperature", knn.temperature, sl::at_least(0.002));
  }
  return knn;
}

FinetuneSettings read_finetune(Settings& settings, const std::string& table) {
  FinetuneSettings tuning;
  tuning.epochs = settings.get(table + ".epochs", tuning.epochs, sl::between(0, 1e6));
  if (tuning.epochs == 0) {
    for (const char* name : {"learning_rate", "weight_decay", "batch_size", "augment"}) {
      settings.mark_idle(key_in(table, name), table + ".epochs", "while nothing is fine-tuned");
    }
    return tuning;
  }
  tuning.learning_rate =
      settings.get(table + ".learning_rate", tuning.learning_rate, {{"above", 0}, {"max", 100}});
  tuning.weight_decay = settings.get(table + ".weight_decay", tuning.weight_decay, sl::at_least(0));
  tuning.batch_size = settings.get(table + ".batch_size", tuning.batch_size, sl::between(2, 1 << 20));
  tuning.augmentation = read_augmentation(settings, table + ".augment", tuning.augmentation);
  return tuning;
}

void read_sets(Settings& settings, const std::string& table, const DataSets& data,
               EvaluationSettings& evaluation) {
  const sl::Attributes set_name = sl::one_of(data.names());
  evaluation.fit = settings.get<std::string>(table + ".fit", "main", set_name);
  settings.discard_older(table, "score", {"folds"});
  evaluation.folds = settings.get(table + ".folds", evaluation.folds, sl::between(0, 1000));
  if (evaluation.folds == 1) {
    settings.refuse(table + ".folds", "is 1, which leaves nothing to fit on; use at least 2");
  }
  if (evaluation.folds == 0) {
    evaluation.score = settings.required_text(table + ".score", set_name);
  } else {
    settings.discard_older(table, "folds", {"score"});
    if (settings.find(table + ".score") != nullptr) {
      settings.refuse(table + ".score", "cannot stand beside `folds`, which scores the fit set; remove one");
    }
  }
  using enum EvaluationSettings::Overlap;
  evaluation.overlap =
      read_choice(settings, table + ".overlap", automatic,
                  {{"auto", automatic}, {"drop", drop}, {"unlabelled", unlabelled}, {"any", any}});
  settings.declare(table + ".validate");
  if (settings.find(table + ".validate") != nullptr) {
    evaluation.validate = settings.required_text(table + ".validate", set_name);
  }
}

EvaluationSettings read_evaluation(Settings& settings, const DataSets& data, const std::string& name) {
  const std::string table = key_in("eval", name);
  const std::string linear = table + ".linear";
  EvaluationSettings evaluation{.name = name};
  read_sets(settings, table, data, evaluation);
  evaluation.is_cross_validated =
      settings.manifest().is_swept && evaluation.validate.empty() && evaluation.folds == 0;

  // A run's manifest has the defaults of the earlier choice written out.
  settings.discard_older(linear, "protocol", {"optimiser", "unit", "standardise"});
  for (const char* cause : {"protocol", "optimiser"}) {
    settings.discard_older(
        linear, cause, {"epochs", "learning_rate", "l2", "end_factor", "batch_size", "augment", "repeats"});
  }
  const std::map<std::string, Protocol> known = protocols();
  const Protocol& protocol =
      known.at(settings.get<std::string>(linear + ".protocol", "logistic", sl::one_of(names_in(known))));
  evaluation.metric =
      settings.get<std::string>(table + ".metric", "auto",
                                sl::one_of({"auto", "accuracy", "mean_per_class", "macro_precision",
                                            "macro_recall", "macro_f1", "auc"}));
  if (evaluation.metric == "auto") {
    evaluation.metric = protocol.metric;
  }
  evaluation.is_balanced =
      read_choice(settings, table + ".class_weights", false, {{"none", false}, {"balanced", true}});
  evaluation.resamples = settings.get(table + ".bootstrap", evaluation.resamples, sl::between(0, 100'000));
  evaluation.linear = read_probe(settings, linear, protocol.probe);
  evaluation.knn = read_knn(settings, table + ".knn");
  evaluation.finetune = read_finetune(settings, table + ".finetune");

  const size_t candidates = evaluation.linear.learning_rates.size() * evaluation.linear.penalties.size();
  if (candidates > 1 && evaluation.validate.empty()) {
    settings.refuse(
        table + ".validate",
        "is required to choose among several learning rates or penalties; name a set, or give one of each");
  }
  return evaluation;
}

}  // namespace

std::set<std::string> EvaluationSettings::sets() const {
  std::set<std::string> names{fit, score, validate};
  names.erase("");
  return names;
}

std::vector<EvaluationSettings> read_evaluations(Settings& settings, const DataSets& data) {
  std::vector<EvaluationSettings> evaluations;
  for (const std::string& name : settings.tables_in("eval")) {
    evaluations.push_back(read_evaluation(settings, data, name));
  }
  return evaluations;
}

MonitorSettings read_monitor(Settings& settings, int64_t epochs) {
  constexpr int64_t usual_looks = 10;
  MonitorSettings monitor;
  monitor.epochs =
      settings.get("monitor.epochs", (epochs + usual_looks - 1) / usual_looks, sl::between(0, 1e7));
  monitor.images = settings.get("monitor.images", monitor.images, sl::between(10, 100'000));
  if (monitor.epochs == 0) {
    settings.mark_idle("monitor.images", "monitor.epochs", "while nothing is monitored");
  }
  return monitor;
}

std::optional<LensSettings> read_lens(Settings& settings, const DataSets& data) {
  if (settings.find("lens") == nullptr) {
    return std::nullopt;
  }
  if (!data.has("side")) {
    settings.refuse("lens", "is fitted on side images; add a [data.side] table, or remove [lens]");
  }
  return LensSettings{.has_finder = settings.get("lens.finder", true)};
}

}  // namespace sidelight
