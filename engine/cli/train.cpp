#include <algorithm>
#include <thread>

#include "base/console.hpp"
#include "base/parallel.hpp"
#include "base/stop_signal.hpp"
#include "cli/commands.hpp"
#include "eval/features.hpp"
#include "experiment/data_checks.hpp"
#include "report/progress.hpp"
#include "runtime/launcher.hpp"
#include "train/across_ranks.hpp"
#include "train/run_lock.hpp"
#include "verify/first_run.hpp"

namespace sidelight {
namespace {

/// Fails now on whatever would otherwise fail only in the evaluation, after all of the training.
void check_ahead(const Session& session) {
  check_training_data(session.experiment);
  print_warnings(check_data(session.experiment));
  check_plan_once(plan_features(session.experiment, session.compute));
  print_warnings(survey_images(session.experiment, session.compute));
}

RunPosition train_steps(Session& session, const RunFolder& run, const TrainOptions& options) {
  Trainer trainer(session.experiment, session.compute, run, session.states);
  check_plan_once(trainer.plan());
  const RunPosition& position = trainer.position();
  catch_stop_signals();
  const Ranks& ranks = joined_ranks();
  if (!ranks.is_first()) {
    trainer.train(options, [](const StepMetrics&, const RunPosition&) {});
    return position;
  }
  remark("{} {} on {} with {}{} threads, in {}", position.step == 0 ? "Training" : "Resuming",
         run.folder.string(), session.compute.backend.name(),
         ranks.count > 1 ? fmt::format("{} ranks of ", ranks.count) : "", session.compute.threads,
         session.compute.precision());
  ProgressDisplay display(position, session.experiment.train.batch.rows());
  trainer.train(options, std::bind_front(&ProgressDisplay::update, &display));
  return position;
}

/// Equal on all ranks, so that what each computes for itself rounds alike.
int threads_of_each_rank(int threads, const Ranks& ranks) {
  if (ranks.count == 1) {
    return threads;
  }
  // A launcher may leave all of a host's cores to each of its ranks.
  const int share = std::max(static_cast<int>(std::thread::hardware_concurrency()) / ranks.local_count, 1);
  if (default_threads() == 1 && share > 2 && ranks.is_first()) {
    remark(
        "warning: each rank may use only one of this host's cores; give mpirun `--bind-to none`, or srun "
        "`--cpus-per-task`");
  }
  return static_cast<int>(ranks.least(std::min(threads, share)));
}

}  // namespace

std::optional<Results> train_run(const ManifestArguments& manifest, const RunFolder& run,
                                 const DeviceArguments& device, const TrainOptions& options) {
  Manifest given = load_manifest(manifest.file, manifest.overrides);
  if (fs::exists(run.manifest())) {
    keep_revision(given, load_manifest(run.manifest()));
  }
  Session session(std::move(given), device);
  const Ranks& ranks = joined_ranks();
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
  if (run.is_writable() || !fs::exists(run.results())) {
    lock.emplace(run.folder);
  }
  run.check_belongs_to(session.experiment);
  if (ranks.any(fs::exists(run.results()))) {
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
  survive_until_stop_signals_are_caught();
  const DeviceArguments shared{device.device, threads_of_each_rank(device.threads, join_ranks())};
  if (const std::optional<Results> results = train_run(manifest, run, shared, options)) {
    print_results(*results);
    say("The encoder is {}, and the report {}", run.encoder().string(), run.report().string());
  }
}

}  // namespace sidelight
