#include "base/console.hpp"
#include "base/stop_signal.hpp"
#include "cli/commands.hpp"
#include "eval/features.hpp"
#include "report/progress.hpp"

namespace sidelight {
namespace {

/// Fails now on whatever would otherwise fail only in the evaluation, after all of the training.
void check_evaluations(const Session& session) {
  session.check_data();
  for (const std::string& name : session.experiment.used_sets()) {
    const std::shared_ptr<const ImageSet> set = session.experiment.data.open(name);
    if (name != "main" && name != "side") {
      check_readable(*set, session.compute.threads);
    }
  }
  plan_features(session.experiment, session.compute);
}

RunPosition train_steps(Session& session, const RunFolder& run, const TrainOptions& options) {
  Trainer trainer(session.experiment, session.compute, run, session.states);
  const RunPosition& position = trainer.position();
  catch_stop_signals();
  remark("{} {} on {} with {} threads", position.step == 0 ? "Training" : "Resuming", run.folder.string(),
         session.compute.backend.name(), session.compute.threads);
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
  if (!fs::exists(run.results())) {
    check_evaluations(session);
  }
  const RunLock lock(run);
  run.check_belongs_to(session.experiment);
  if (fs::exists(run.results())) {
    say("{} is already finished; it was left as it is.", run.folder.string());
    return read_results(run.results());
  }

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
