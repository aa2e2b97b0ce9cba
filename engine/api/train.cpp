#include "api/train.hpp"

#include <algorithm>

#include "api/detail/kept_checkpoints.hpp"
#include "api/detail/manifests.hpp"
#include "api/detail/runs.hpp"
#include "api/detail/scoring.hpp"
#include "base/context.hpp"
#include "base/text.hpp"
#include "eval/evaluate.hpp"
#include "eval/features.hpp"
#include "eval/lens/lens_rows.hpp"
#include "eval/monitor.hpp"
#include "experiment/data_checks.hpp"
#include "graph/call_sites.hpp"
#include "report/event_file.hpp"
#include "report/progress.hpp"
#include "train/across_ranks.hpp"
#include "train/image_cache.hpp"
#include "train/listing_fingerprint.hpp"
#include "train/provenance.hpp"
#include "train/run_host.hpp"
#include "train/run_lock.hpp"
#include "train/step_memory.hpp"

namespace sidelight {
namespace {

/// Fails now on whatever would otherwise fail only in the evaluation, after all of the training. Returns the
/// plan of the features that the monitor watches.
Plan check_ahead(const Session& session, void (*warn)(const std::vector<std::string>&) = warn_of_each) {
  need_room_for_weights(session.experiment, session.compute);
  check_training_data(session.experiment);
  warn(check_data(session.experiment));
  Plan features = plan_plain_features(session.experiment, session.compute);
  check_plan_on_gpu(features);
  check_evaluations_fit(session.experiment, session.compute);
  warn(survey_images(session.experiment, session.compute,
                     image_cache_bytes(session.experiment, session.compute)));
  if (session.experiment.lens) {
    check_plan_on_gpu(plan_features(session.experiment, session.compute));
    choose_lens_rows(session.experiment, 1, session.compute.threads);
  }
  return features;
}

RunPosition train_steps(Session& session, const RunFolder& run, const TrainOptions& options) {
  Trainer trainer(session.experiment, session.compute, run, session.states);
  check_plan_on_gpu(trainer.plan());
  const RunPosition& position = trainer.position();
  begin_stoppable_work();
  const Ranks& ranks = current_ranks();
  const std::string first_host = ranks.broadcast(host_name());
  if (!ranks.is_first()) {
    trainer.train(options, [&, start = position.step](const StepMetrics& metrics, const RunPosition&) {
      if (metrics.step == start) {
        note_where_run_is(ranks, run, first_host);
      }
    });
    return position;
  }
  if (fs::exists(run.results())) {
    keep_finished_run(run, session.experiment.steps_per_epoch());
  }
  if (position.step < position.total_steps && run.has_started()) {
    withdraw_scores(run);
  }
  remark("{} {} on {} with {}{} thread{}, in {}", position.step == 0 ? "Training" : "Resuming",
         run.folder.string(), session.compute.backend.name(),
         ranks.count > 1 ? fmt::format("{} ranks of ", ranks.count) : "", session.compute.threads,
         session.compute.threads == 1 ? "" : "s", session.compute.precision());
  if (trainer.plan().parts() > 1) {
    remark("The batch runs in {} parts, to fit in {}", trainer.plan().parts(),
           format_bytes(session.compute.memory_limit));
  }
  if (session.experiment.settings().manifest().defaults.contains("version")) {
    remark("Another release began it, so it keeps the defaults in {}", run.manifest().string());
  }
  std::vector<std::string> method_terms = trainer.outputs().terms;
  method_terms.resize(trainer.outputs().method_terms);
  TrainingProgress progress(position, session.experiment.train.batch.rows(), std::move(method_terms));
  std::optional<EventFile> events;
  trainer.train(options, [&](const StepMetrics& metrics, const RunPosition& now) {
    // Only now has the trainer made the folder ready, and cut the log back to its checkpoint.
    if (!events) {
      events.emplace(run, metrics.step);
    }
    events->append(metrics);
    progress.update(metrics, now);
  });
  return position;
}

/// The trainer plans its step only after the images have been surveyed. Where that takes long, a second plan
/// costs little beside it.
void refuse_step_before_long_reading(const Session& session) {
  constexpr size_t quickly_read_bytes = size_t{64} << 20U;
  const DataSets& data = session.experiment.data;
  size_t bytes = 0;
  for (const std::string& name : session.experiment.used_sets()) {
    bytes += data.open(name)->size() * data.shape().bytes();
  }
  // Ranks must prepare their collectives together.
  if (bytes > quickly_read_bytes && current_ranks().count == 1) {
    plan_step_that_fits(session.experiment, session.compute);
  }
}

/// A run with results goes on if it is given more steps, also by an edit of its own manifest.
bool is_finished_with(const RunFolder& run, const Session& session) {
  const Experiment& experiment = session.experiment;
  if (!fs::exists(run.results()) || run.is_lengthened_by(experiment)) {
    return false;
  }
  const int64_t steps = read_results(run.results()).steps;
  return steps == 0 || !experiment.data.open_if_present("main") ||
         steps >= experiment.train.total_steps(experiment.steps_per_epoch()) ||
         has_listing_changed(run, experiment, session.compute.threads);
}

/// Refuses results that the manifest would no longer give.
Results results_of_finished(const RunFolder& run, const Session& session) {
  const std::string folder = run.folder.string();
  if (has_listing_changed(run, session.experiment, session.compute.threads)) {
    throw InputError("{} is finished, but its training images have changed since; choose another --out",
                     folder);
  }
  say("{} is already finished; it was left as it is.", folder);
  warn_of_results_of_older_plugins(run, session.experiment);
  if (run.has_another_lens(session.experiment)) {
    throw InputError(
        "{0} was finished with other [lens] settings; `sidelight eval {0} --with MANIFEST` applies these",
        folder);
  }
  if (const std::set<std::string> outdated = outdated_evaluations(run, session.experiment);
      !outdated.empty()) {
    throw InputError(
        "{0} has not been scored with this manifest's eval.{1} and its sets as they are now; `sidelight eval "
        "{0} --with MANIFEST` does that",
        folder, join({outdated.begin(), outdated.end()}, " and eval."));
  }
  return read_results(run.results());
}

}  // namespace

std::optional<Results> train_run(Manifest manifest, const RunFolder& run, const TrainOptions& options) {
  const Ranks& ranks = current_ranks();
  need_run_on_first_rank(ranks, run);
  Session session(run.continuing(std::move(manifest)), WeightsUse::required,
                  /*has_begun=*/ranks.any(ranks.is_first() && holds_run(run.folder)));
  session.experiment.model.need_method();
  need_same_on_all_ranks(ranks, "another --out or --stop-at",
                         fmt::format("{} {}", run.folder.string(), options.stop_at.value_or(-1)));
  if (!ranks.is_first()) {
    if (const bool is_finished = ranks.any(false); !is_finished) {
      train_steps(session, run, options);
    }
    return std::nullopt;
  }
  // A finished run is only read, so it may be read-only.
  std::optional<RunLock> lock;
  if (run.is_writable() || !fs::exists(run.results()) || run.is_lengthened_by(session.experiment)) {
    lock.emplace(run.folder);
  }
  run.check_belongs_to(session.experiment);
  if (ranks.any(is_finished_with(run, session))) {
    return results_of_finished(run, session);
  }

  refuse_step_before_long_reading(session);
  const Plan features = check_ahead(session);
  TrainOptions monitored = options;
  monitored.monitor = [&] {
    NamedNumbers values = monitor_encoder(session.experiment, session.compute, features, session.states);
    std::ranges::move(validate_for_best(session), std::back_inserter(values));
    return values;
  };
  monitored.keep = [&](const RunPosition& now) { keep_checkpoint_if_due(session, run, now); };
  const RunPosition position = train_steps(session, run, monitored);
  if (position.step < position.total_steps) {
    say("Paused at step {} of {}. The same command{} resumes.", position.step, position.total_steps,
        options.stop_at ? ", without --stop-at," : "");
    return std::nullopt;
  }
  if (session.compute.backend.is_gpu()) {
    // The step's check may have barred an engine that the features had passed with.
    check_plan_on_gpu(plan_features(session.experiment, session.compute));
  }
  try {
    const Scoring scoring(session, position, session.experiment.evaluations);
    save_scoring(session, run, scoring);
    return scoring.results;
  } catch (const Interrupted&) {
    say("Training is done and saved. The same command finishes the evaluation.");
    return std::nullopt;
  }
}

void check_run(Manifest manifest, const RunFolder& run) {
  const Session session(run.continuing(std::move(manifest)), WeightsUse::required, holds_run(run.folder));
  const Experiment& experiment = session.experiment;
  experiment.model.need_method();
  run.check_belongs_to(experiment);
  if (run.has_started() && has_listing_changed(run, experiment, session.compute.threads)) {
    throw InputError("{} has begun, but its training images have changed since; choose another --out",
                     run.folder.string());
  }
  const bool is_finished = is_finished_with(run, session);
  if (is_finished && outdated_evaluations(run, experiment).empty()) {
    return;
  }
  // The run prints its own warnings.
  check_ahead(session, [](const std::vector<std::string>&) {});
  if (!is_finished) {
    plan_step_that_fits(experiment, session.compute);
  }
}

Run train(const Context& context, const ManifestSource& manifest, const fs::path& out,
          const TrainRequest& request) {
  const ContextScope scope(context);
  if (request.stop_at.value_or(0) < 0) {
    throw InputError("stop_at is {}, but must be a number of steps from 0 up", *request.stop_at);
  }
  const bool is_debugged = request.debug || !request.dump.empty();
  std::optional<CallSites> call_sites;
  if (is_debugged) {
    call_sites.emplace();
  }
  train_run(load(manifest), {out}, {.stop_at = request.stop_at, .debug = is_debugged, .dump = request.dump});
  return Run(out);
}

}  // namespace sidelight
