#include "experiment/evaluation_settings.hpp"

#include <sidelight/limits.hpp>

#include <algorithm>

namespace sidelight {
namespace {

void read_sets(Settings& settings, const std::string& table, const DataSets& data,
               EvaluationSettings& evaluation) {
  const sl::Attributes set_name = sl::one_of(data.names());
  evaluation.fit = settings.get<std::string>(
      table + ".fit", "main", {"The labelled set that classifiers are fitted on", "", limits_vary}, set_name);
  settings.discard_older(table, "score", {"folds"});
  evaluation.folds = settings.get(
      table + ".folds", evaluation.folds,
      "In place of `score`: cuts the fit set into this many parts of whole groups, and scores each in turn",
      sl::between(0, 1000));
  if (evaluation.folds == 1) {
    settings.refuse(table + ".folds", "is 1, which leaves nothing to fit on; use at least 2");
  }
  if (evaluation.folds == 0) {
    evaluation.score = settings.required_text(
        table + ".score", {"The set that they are scored on", "required without `folds`", limits_vary},
        set_name);
  } else {
    settings.discard_older(table, "folds", {"score"});
    if (settings.find(table + ".score") != nullptr) {
      settings.refuse(table + ".score", "cannot stand beside `folds`, which scores the fit set; remove one");
    }
  }
  using enum EvaluationSettings::Overlap;
  evaluation.overlap =
      settings.choose(table + ".overlap", automatic,
                      "What becomes of scored images that were seen before, or whose copies or groups were: "
                      "see [which images are scored](evaluation.md#which-images-are-scored)",
                      {{"any", any}, {"auto", automatic}, {"drop", drop}, {"unlabelled", unlabelled}});
  evaluation.validate =
      settings
          .get_if_given<std::string>(
              table + ".validate", "",
              {"The set that chooses the learning rate, the penalty, the epoch and a sweep's setting", "none",
               limits_vary},
              set_name)
          .value_or("");
}

/// The key or table of a second kind stays unread, and so is refused as unknown.
const EvaluationKind* read_kind(Settings& settings, const std::string& table) {
  for (const EvaluationKind* kind : evaluation_kinds()) {
    const std::string own_table = key_in(table, kind->name);
    const ManifestEntry* entry = settings.find(own_table);
    if (entry != nullptr && kind != &usual_evaluation_kind()) {
      if (entry->is_table) {
        settings.keep_table(own_table);
      }
      return kind;
    }
  }
  return &usual_evaluation_kind();
}

EvaluationSettings read_evaluation(Settings& settings, const DataSets& data, const std::string& name) {
  const std::string table = key_in("eval", name);
  EvaluationSettings evaluation{.name = name, .kind = read_kind(settings, table)};
  read_sets(settings, table, data, evaluation);
  evaluation.is_cross_validated =
      settings.manifest().is_swept && evaluation.validate.empty() && evaluation.folds == 0;

  std::vector<const char*> metrics{"auto"};
  for (const MetricField& field : evaluation.kind->metrics) {
    if (!field.is_error) {
      metrics.push_back(field.name);
    }
  }
  evaluation.metric =
      settings.get<std::string>(table + ".metric", "auto",
                                "What validation chooses by, and the verdict is about. \"auto\" follows the "
                                "protocol, and is the AUC for several labels",
                                sl::one_of(metrics));
  evaluation.has_stable_folds =
      settings
          .get_if_given(table + ".stable_folds", false,
                        "Deals the groups into folds without a look at their labels, unless that leaves a "
                        "class too few. Other labels then find each fold's lens in the cache")
          .value_or(false);
  evaluation.chooses_lens =
      settings
          .get_if_given(table + ".choose_lens", false,
                        "Uses the lens only if that scores higher, and allows for the choice in the score")
          .value_or(false);
  evaluation.by =
      settings
          .get_if_given<std::string>(
              table + ".by", "",
              {"A column or pattern, such as a site, for each of whose values the score is also given",
               "none"})
          .value_or("");
  evaluation.needs = evaluation.kind->read(settings, table, evaluation);
  evaluation.resamples =
      settings.get(table + ".bootstrap", evaluation.resamples,
                   "Resamples of whole groups behind each 95% interval; 0 for none", sl::between(0, 100'000));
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
      settings.get("monitor.epochs", (epochs + usual_looks - 1) / usual_looks,
                   {"How often the encoder is looked at while it trains; 0 for never", "a tenth of the run"},
                   sl::between(0, 1e7));
  monitor.images =
      settings.get("monitor.images", monitor.images, "The most images that it takes from each set for that",
                   sl::between(10, 100'000));
  if (monitor.epochs == 0) {
    settings.mark_idle("monitor.images", "monitor.epochs", "while nothing is monitored");
  }
  return monitor;
}

bool KeptSettings::has(int64_t steps, int64_t steps_per_epoch) const {
  return steps % steps_per_epoch == 0 && std::ranges::count(epochs, steps / steps_per_epoch) > 0;
}

KeptSettings read_kept(Settings& settings, const std::vector<EvaluationSettings>& evaluations,
                       const MonitorSettings& monitor) {
  const std::string best_key = "train.checkpoint_best";
  KeptSettings kept{
      settings
          .get_if_given(
              "train.checkpoint_epochs", sl::Integers(),
              {"The checkpoints after so many epochs are [kept](runs.md#keeping-checkpoints)", "none"},
              sl::between(1, 1e7))
          .value_or(sl::Integers()),
      settings
          .get_if_given<std::string>(
              best_key, "",
              {"The name of an evaluation. The checkpoint that does best on its `validate` set is kept",
               "none"})
          .value_or("")};
  if (kept.best_by.empty()) {
    return kept;
  }
  const auto evaluation = std::ranges::find(evaluations, kept.best_by, &EvaluationSettings::name);
  if (evaluation == evaluations.end()) {
    settings.refuse(best_key, "must name an evaluation, but there is no [eval." + kept.best_by + "]");
  }
  if (evaluation->validate.empty()) {
    settings.refuse(best_key, "chooses by a set that is not the scored one; name it as eval." + kept.best_by +
                                  ".validate");
  }
  if (monitor.epochs == 0) {
    settings.refuse(best_key, "scores the encoder every monitor.epochs, which is 0; raise that");
  }
  return kept;
}

std::optional<LensSettings> read_lens(Settings& settings, const DataSets& data) {
  if (settings.find("lens") == nullptr) {
    return std::nullopt;
  }
  const auto set =
      settings
          .get_if_given<std::string>(
              "lens.fit_on", "side",
              "The images that the lens takes as usual. \"main\" takes 256 of those, and has no finder",
              sl::one_of({"side", "main"}))
          .value_or("side");
  if (set == "main") {
    settings.mark_idle("lens.finder", "lens.fit_on", "without side images");
    return LensSettings{.has_finder = false, .set = set};
  }
  if (!data.has("side")) {
    settings.refuse(
        "lens",
        "is fitted on side images; add a [data.side] table, set lens.fit_on = \"main\", or remove [lens]");
  }
  return LensSettings{.has_finder = settings.get(
                          "lens.finder", true,
                          "Whether a small network sharpens the lens. Without it, no main image is needed")};
}

}  // namespace sidelight
