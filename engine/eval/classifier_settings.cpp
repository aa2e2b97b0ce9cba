#include "eval/classifier_settings.hpp"

#include <sidelight/limits.hpp>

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

FitAugmentation read_augmentation(Settings& settings, const std::string& key, FitAugmentation fallback,
                                  KeyHelp help) {
  using enum FitAugmentation;
  return settings.choose(key, fallback, help, {{"flip", flip}, {"none", none}, {"views", views}});
}

/// Reads the key if it is absent or text, which must then be "auto".
bool is_left_to_choose(Settings& settings, const std::string& key, KeyHelp help) {
  const ManifestEntry* entry = settings.find(key);
  if (entry != nullptr && (!entry->value || entry->value->kind() != SL_TEXT)) {
    return false;
  }
  settings.get<std::string>(key, "auto", help, sl::one_of({"auto"}));
  return true;
}

/// A number, or a list for the validation set to choose from.
Numbers read_candidates(Settings& settings, const std::string& key, const Numbers& fallback, KeyHelp help,
                        const Attributes& limits) {
  const ManifestEntry* entry = settings.find(key);
  const bool is_list = entry != nullptr ? !entry->items.empty() : fallback.size() > 1;
  return is_list ? settings.get(key, fallback, help, limits)
                 : Numbers{settings.get(key, fallback[0], help, limits)};
}

void read_descent(Settings& settings, const std::string& table, ProbeSettings& probe) {
  probe.learning_rates =
      read_candidates(settings, table + ".learning_rate", probe.learning_rates,
                      {"Or a list to choose from. This key and those below are not for L-BFGS", "0.03"},
                      {{"above", 0}, {"max", 100}});
  probe.end_factor = settings.get(table + ".end_factor", probe.end_factor,
                                  "The rate falls to this share along half a cosine", sl::between(0, 1));
  probe.batch_size =
      settings.get(table + ".batch_size", probe.batch_size, "0 for the whole set", sl::between(0, 1 << 20));
  probe.augmentation = read_augmentation(
      settings, table + ".augment", probe.augmentation,
      "\"views\" is the first view's augmentation, for which the encoder runs again each epoch");
  probe.repeats =
      settings.get(table + ".repeats", probe.repeats,
                   "Fits the chosen probe this often, in other orders of the images, for a deviation",
                   sl::between(1, 100));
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
      settings.choose(table + ".optimiser", of_protocol == lbfgs && has_rate ? adam : of_protocol,
                      {"SGD has a momentum of 0.9", "\"lbfgs\"; \"adam\" if a rate is given"},
                      {{"adam", adam}, {"lbfgs", lbfgs}, {"sgd", sgd}});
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
  probe.epochs =
      settings.get(table + ".epochs", probe.epochs,
                   {"For L-BFGS, the most iterations", "1000; 200 without L-BFGS"}, sl::between(1, 1e6));
  const KeyHelp l2_help{
      "The penalty on the weights, which is scikit-learn's 1 / C; or a list for `validate` to choose from. "
      "With L-BFGS, \"auto\" takes the power of ten with the least loss on `validate`, or else on folds of "
      "the fit set",
      "\"auto\"; 0 without L-BFGS"};
  probe.penalties = probe.optimiser == lbfgs && is_left_to_choose(settings, table + ".l2", l2_help)
                        ? Numbers()
                        : read_candidates(settings, table + ".l2", probe.penalties, l2_help, sl::at_least(0));
  probe.is_unit = settings.get(table + ".unit", probe.is_unit,
                               "Whether each image's features are first scaled to length 1");
  probe.is_standardised =
      settings.get(table + ".standardise", probe.is_standardised, "Whether each column is then standardised");
  return probe;
}

KnnSettings read_knn(Settings& settings, const std::string& table) {
  KnnSettings knn;
  const KeyHelp neighbours_help{
      "\"auto\" is the root of the fit set's size, up to 200, and no more than its smallest class has (or 3)",
      "\"auto\""};
  if (!is_left_to_choose(settings, table + ".neighbours", neighbours_help)) {
    knn.neighbours = settings.get<int64_t>(table + ".neighbours", 1, neighbours_help, sl::at_least(1));
  }
  knn.is_euclidean = settings.choose(table + ".metric", false,
                                     "A neighbour votes exp(cosine / temperature), or 1 / (distance + 1e-5)",
                                     {{"cosine", false}, {"euclidean", true}});
  if (knn.is_euclidean) {
    settings.mark_idle(table + ".temperature", table + ".metric", "on Euclidean distances");
  } else {
    knn.temperature =
        settings.get(table + ".temperature", knn.temperature, "For the cosine", sl::at_least(0.002));
  }
  return knn;
}

FinetuneSettings read_finetune(Settings& settings, const std::string& table) {
  FinetuneSettings tuning;
  tuning.epochs =
      settings.get(table + ".epochs", tuning.epochs,
                   "Above 0, a copy of the encoder is also trained on the labels, with a new linear head",
                   sl::between(0, 1e6));
  if (tuning.epochs == 0) {
    for (const char* name : {"learning_rate", "weight_decay", "batch_size", "augment"}) {
      settings.mark_idle(key_in(table, name), table + ".epochs", "while nothing is fine-tuned");
    }
    return tuning;
  }
  tuning.learning_rate = settings.get(
      table + ".learning_rate", tuning.learning_rate,
      "AdamW's peak, after a tenth of the steps and before half a cosine. The head has ten times that",
      {{"above", 0}, {"max", 100}});
  tuning.weight_decay = settings.get(table + ".weight_decay", tuning.weight_decay,
                                     "Not on biases and normalisation weights", sl::at_least(0));
  tuning.batch_size = settings.get(table + ".batch_size", tuning.batch_size,
                                   "Or all of the fit set, if that is smaller", sl::between(2, 1 << 20));
  tuning.augmentation =
      read_augmentation(settings, table + ".augment", tuning.augmentation, "As for the probe");
  return tuning;
}

}  // namespace

ClassifierSettings read_classifier_settings(Settings& settings, const std::string& table,
                                            const EvaluationSettings& evaluation) {
  const std::string linear = table + ".linear";
  // A run's manifest has the defaults of the earlier choice written out.
  settings.discard_older(linear, "protocol", {"optimiser", "unit", "standardise"});
  for (const char* cause : {"protocol", "optimiser"}) {
    settings.discard_older(
        linear, cause, {"epochs", "learning_rate", "l2", "end_factor", "batch_size", "augment", "repeats"});
  }
  const std::map<std::string, Protocol> known = protocols();
  const Protocol& protocol = known.at(settings.get<std::string>(
      linear + ".protocol", "logistic",
      "The defaults of the other keys here. Those below are of \"logistic\"", sl::one_of(names_in(known))));
  ClassifierSettings classifiers{.name = evaluation.name,
                                 .metric = evaluation.metric == "auto" ? protocol.metric : evaluation.metric};
  classifiers.is_balanced = settings.choose(
      table + ".class_weights", false, "\"balanced\" makes each class count the same in every classifier",
      {{"balanced", true}, {"none", false}});
  classifiers.has_learning_curve =
      settings
          .get_if_given(table + ".learning_curve", false,
                        "Also scores the probe with 1, 2, 5, 10, 20 and so on labels a class")
          .value_or(false);
  classifiers.sensitivity =
      settings
          .get_if_given(table + ".sensitivity", classifiers.sensitivity,
                        "The share of each class that its threshold is to find", {{"above", 0}, {"max", 1}})
          .value_or(classifiers.sensitivity);
  classifiers.linear = read_probe(settings, linear, protocol.probe);
  classifiers.knn = read_knn(settings, table + ".knn");
  classifiers.finetune = read_finetune(settings, table + ".finetune");

  const size_t candidates = classifiers.linear.learning_rates.size() * classifiers.linear.penalties.size();
  if (candidates > 1 && evaluation.validate.empty()) {
    settings.refuse(
        table + ".validate",
        "is required to choose among several learning rates or penalties; name a set, or give one of each");
  }
  return classifiers;
}

}  // namespace sidelight
