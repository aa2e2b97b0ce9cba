#include "base/console.hpp"
#include "base/stop_signal.hpp"
#include "cli/commands.hpp"
#include "eval/features.hpp"
#include "experiment/data_checks.hpp"
#include "report/progress.hpp"
#include "verify/first_run.hpp"

namespace sidelight {
namespace {

/// Fails now on whatever would otherwise fail only in the evaluation, after all of the training.
void check_ahead(const Session& session) {
  check_training_data(session.experiment);
  print_warnings(check_data(session.experiment));
  check_plan_once(plan_features(session.experiment, session.compute));
  print_warnings(survey_images(session.experiment, session.compute.threads));
}

RunPosition train_steps(Session& session, const RunFolder& run, const TrainOptions& options) {
  Trainer trainer(session.experiment, session.compute, run, session.states);
  check_plan_once(trainer.plan());
  const RunPosition& position = trainer.position();
  catch_stop_signals();
  remark("{} {} on {} with {} threads, in {}", position.step == 0 ? "Training" : "Resuming",
         run.folder.string(), session.compute.backend.name(), session.compute.threads,
         session.compute.precision());
  ProgressDisplay display(position, session.experiment.train.batch.rows());
  trainer.train(options, std::bind_front(&ProgressDisplay::update, &display));
  return position;
}

}  // namespace

std::optional<Results> train_run(const ManifestArguments& manifest, const RunFolder& run,
                                 const DeviceArguments& device, const TrainOptions& options) {
  Manifest given = load_manifest(manifest.file, manifest.overrides);
  if (fs::exists(run.manifest())) {
    keep_revision(given, load_manifest(run.manifest()));
  }
  Session session(std::move(given), device);
  const RunLock lock(run);
  run.check_belongs_to(session.experiment);
  if (fs::exists(run.results())) {
    say("{} is already finished; it was left as it is.", run.folder.string());
    return read_results(run.results());
  }

  check_ahead(session);
  const RunPosition position = train_steps(session, run, options);
  if (position.step < position.total_steps) {
    say("Paused at step {} of {}. The same command{} resumes.", position.step, position.total_steps,
        options.stop_at ? ", without --stop-at," : "");
    return std::nullopt;
  }
  try {
    return session.evaluate_run(run, position);
  } catch (const Interrupted&) {
    say("Training is done and saved. The same command finishes the evaluation.");
    return std::nullopt;
  }
}

void train_command(const ManifestArguments& manifest, const RunFolder& run, const DeviceArguments& device,
                   const TrainOptions& options) {
  if (const std::optional<Results> results = train_run(manifest, run, device, options)) {
    print_results(*results);
    say("The encoder is {}, and the report {}", run.encoder().string(), run.report().string());
  }
}

}  // namespace sidelight
