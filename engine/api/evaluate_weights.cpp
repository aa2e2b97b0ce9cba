#include "api/detail/manifests.hpp"
#include "api/detail/scoring.hpp"
#include "base/context.hpp"
#include "experiment/data_checks.hpp"
#include "train/run_checkpoints.hpp"
#include "train/run_lock.hpp"

namespace sidelight {
namespace {

/// Without a main set, the first evaluation's fit set says what the images are like.
void supply_main_set(Manifest& manifest) {
  Settings settings(manifest);
  if (settings.find("data.main") != nullptr || settings.tables_in("eval").empty()) {
    return;
  }
  const std::string first = "eval." + settings.tables_in("eval")[0];
  const std::string table = "data." + settings.get<std::string>(first + ".fit", "main");
  for (const auto& [key, entry] : settings.manifest().entries) {
    if (key == table || key.starts_with(table + ".")) {
      manifest.entries.emplace("data.main" + key.substr(table.size()), entry);
    }
  }
  for (const char* of_main : {"samples", "normalise", "mean", "std", "percentiles"}) {
    manifest.entries.erase(key_in(table, of_main));
  }
}

/// A manifest that trains may be given too, to score what it starts from.
Manifest without_training(Manifest manifest) {
  Settings settings(manifest);
  if (settings.find("encoder.weights") == nullptr) {
    settings.refuse(
        "encoder.weights",
        "is required, since `eval` scores a manifest's pretrained weights; to score a run, give its folder");
  }
  if (settings.tables_in("eval").empty() && settings.find("lens") == nullptr) {
    settings.refuse("eval", "has no evaluation; add a table such as [eval.NAME] with `fit` and `score`");
  }
  for (const char* key : {"method", "teacher", "regularizer", "components", "optimiser", "pretrained", "lora",
                          "data.main.class_count"}) {
    erase_entry(manifest, key);
  }
  for (const std::string& key : settings.keys_in("views")) {
    if (table_of(key) != "views" && table_of(key) != "views.first") {
      erase_entry(manifest, table_of(key));
    }
  }
  supply_main_set(manifest);
  if (settings.find("data.side") != nullptr) {
    apply_overrides(manifest, {"data.side.ratio=0"});
  }
  return manifest;
}

}  // namespace

Summary evaluate_weights(const Context& context, const ManifestSource& manifest, const fs::path& out) {
  const ContextScope scope(context);
  const RunFolder run{out};
  Manifest wanted = without_training(load(manifest));
  if (!out.empty() && fs::exists(run.results())) {
    wanted = run.continuing(keeping_other_evaluations(std::move(wanted), run.read_manifest()));
  }
  Session session(std::move(wanted));
  const Experiment& experiment = session.experiment;
  std::optional<RunLock> lock;
  if (!out.empty()) {
    lock.emplace(out);
    run.check_belongs_to(experiment);
  }
  warn_of_each(check_data(experiment));
  check_plan_on_gpu(plan_features(experiment, session.compute));
  experiment.initialise(session.states, session.compute.real);
  write_normalisation(session.states,
                      experiment.normalisation.statistics_for(*experiment.data.open("main"), nullptr,
                                                              session.compute.threads),
                      session.compute.real);

  const Scoring scoring(session, {}, experiment.evaluations);
  if (out.empty()) {
    return summarise(scoring.results);
  }
  const bool has_results = fs::exists(run.results());
  if (!has_results) {
    run.write_manifest(experiment);
  }
  RunCheckpoints(run).save(session.states, {});
  write_encoder(run.encoder(), experiment, session.states, 0);
  save_scoring(session, run, scoring, /*has_new_manifest=*/has_results);
  return summarise(scoring.results);
}

}  // namespace sidelight
