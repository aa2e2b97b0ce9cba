#include <algorithm>

#include "api/detail/runs.hpp"
#include "api/detail/scoring.hpp"
#include "base/context.hpp"
#include "base/text.hpp"
#include "experiment/data_checks.hpp"
#include "train/listing_fingerprint.hpp"
#include "train/run_lock.hpp"

namespace sidelight {
namespace {

/// With additions, only the evaluations that they touch, and any without results. Otherwise all.
std::vector<EvaluationSettings> choose_evaluations(const Experiment& experiment,
                                                   const std::set<std::string>& changed,
                                                   const Results& earlier) {
  std::vector<EvaluationSettings> wanted = experiment.evaluations;
  std::erase_if(wanted, [&](const EvaluationSettings& evaluation) {
    return !changed.contains(evaluation.name) && earlier.find(evaluation.name) != nullptr;
  });
  return wanted;
}

/// Without a record, only the fingerprint can vouch that a set's part is drawn as it was for training.
void need_known_training_rows(const RunFolder& run, const Session& session) {
  const Experiment& experiment = session.experiment;
  if (!experiment.data.record().trained.empty() || !experiment.model.has_method()) {
    return;
  }
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    const bool is_at_risk =
        !evaluation.score.empty() && evaluation.overlap != EvaluationSettings::Overlap::any &&
        experiment.data.source(evaluation.score).path == experiment.data.source("main").path;
    if (is_at_risk && has_listing_changed(run, experiment, session.compute.threads)) {
      throw InputError(
          "data.main is no longer what {} was trained on, so data.{}, from the same source, may now hold "
          "trained "
          "images; score another source, or give --set eval.{}.overlap=any{}",
          run.folder.string(), evaluation.score, evaluation.name, changed_rules_hint);
    }
  }
}

bool is_newest_step(const RunFolder& run, int64_t step) {
  try {
    return Checkpoint(run.checkpoint()).position().step == step;
  } catch (const DamagedCheckpoint&) {
    return false;
  }
}

/// The run is locked only once its scores are ready, so it can be scored while it trains.
void save_interim_scoring(Session& session, const RunFolder& run, const Scoring& scoring,
                          bool has_additions) {
  std::optional<RunLock> lock;
  try {
    lock.emplace(run.folder);
  } catch (const InputError&) {
    remark("Nothing is saved, since {} is in use or read-only", run.folder.string());
    return;
  }
  if (fs::exists(run.results()) || !is_newest_step(run, scoring.results.steps)) {
    remark("Nothing is saved, since {} has gone past this step", run.folder.string());
    return;
  }
  write_encoder(run.encoder(), session.experiment, session.states, scoring.results.steps);
  save_scoring(session, run, scoring, /*has_new_manifest=*/has_additions);
  remark("The scores, classifiers and report are saved in {}{}", run.folder.string(),
         run.is_kept_checkpoint() ? "" : ", until it trains on");
}

}  // namespace

Summary score_run(Manifest manifest, const RunFolder& run, bool has_additions) {
  Session session(std::move(manifest), WeightsUse::only_of_encoder, /*has_begun=*/true);
  const Experiment& experiment = session.experiment;
  if (has_additions) {
    run.need_same_training(experiment, "`eval` can change only the evaluations, their sets and the lens");
  }
  const std::set<std::string> changed =
      has_additions ? outdated_evaluations(run, experiment) : std::set<std::string>();
  warn_of_each(check_data(experiment));
  need_known_training_rows(run, session);
  const RunPosition position = session.load_model(run);
  check_plan_on_gpu(plan_features(experiment, session.compute));
  if (position.step < position.total_steps) {
    const Scoring scoring(session, position, experiment.evaluations);
    save_interim_scoring(session, run, scoring, has_additions);
    return summarise(scoring.results);
  }

  const RunLock lock(run.folder);
  const bool has_results = fs::exists(run.results());
  // One lens serves all evaluations, and must avoid the images of each, so they are made anew together.
  const bool keeps_others = has_results && !changed.empty() && !experiment.lens && !fs::exists(run.lens());
  const Results earlier = keeps_others ? read_results(run.results()) : Results();
  const Scoring scoring(session, position, choose_evaluations(experiment, changed, earlier), earlier);
  // `train` may have been killed between the last checkpoint and the encoder.
  if (!has_results) {
    write_encoder(run.encoder(), experiment, session.states, position.step);
  }
  save_scoring(session, run, scoring, /*has_new_manifest=*/has_additions);
  return summarise(scoring.results, run);
}

Summary evaluate_run(const Context& context, const Run& scored, const ManifestSource& more) {
  const ContextScope scope(context);
  const RunFolder run{scored.folder()};
  Manifest manifest = run.read_manifest();
  if (!more.file.empty()) {
    Manifest added = run.continuing(load_manifest(more.file));
    // The manifest that the run was trained from says all of it again, and in the user's own terms.
    if (added.entries.contains("method.plugin") && added.entries.contains("data.main")) {
      manifest = keeping_other_evaluations(std::move(added), manifest);
    } else {
      overlay(manifest, added);
    }
  }
  apply_overrides(manifest, more.overrides);
  const bool has_additions = !more.file.empty() || !more.overrides.empty();
  return score_run(std::move(manifest), run, has_additions);
}

}  // namespace sidelight
