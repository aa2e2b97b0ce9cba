#include "api/detail/kept_checkpoints.hpp"

#include <algorithm>
#include <thread>

#include "api/detail/scoring.hpp"
#include "base/file_replacement.hpp"
#include "report/page/page.hpp"
#include "train/run_lock.hpp"

namespace sidelight {
namespace {

std::string validation_metric(const Experiment& experiment) {
  return "monitor.validation." + experiment.kept.best_by;
}

/// Of the log's last step.
std::optional<double> last_validation(const RunFolder& run, const Experiment& experiment) {
  const std::vector<StepMetrics> log = read_metrics(run.metrics());
  return log.empty() ? std::nullopt : log.back().find(validation_metric(experiment));
}

RunFolder kept_at(const RunFolder& run, int64_t step, int64_t steps_per_epoch) {
  return {run.kept_checkpoints() / (step % steps_per_epoch == 0
                                        ? fmt::format("epoch-{}", step / steps_per_epoch)
                                        : fmt::format("step-{}", step))};
}

/// `eval` may be saving its scores there, which does not take long.
void wait_for_lock(std::optional<RunLock>& lock, const RunFolder& kept) {
  constexpr int most_tries = 300;
  for (int tries = 1; !lock; ++tries) {
    try {
      lock.emplace(kept.folder);
    } catch (const InputError&) {
      if (tries == most_tries || !kept.is_writable()) {
        throw;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

/// The log comes last, so a folder that has it is whole. `add_more` writes what else belongs there.
void keep(const RunFolder& run, const RunFolder& kept, const Experiment& experiment,
          const std::function<void()>& add_more) {
  std::optional<RunLock> lock;
  wait_for_lock(lock, kept);
  withdraw_scores(kept);
  kept.write_manifest(experiment);
  for (const fs::path& file :
       {run.fingerprint(), run.rows(), run.provenance(), run.start(), run.checkpoint()}) {
    if (fs::exists(file)) {
      link_or_copy(file, kept.folder / file.filename());
    }
  }
  add_more();
  write_file_atomically(kept.metrics(), fs::exists(run.metrics()) ? read_file(run.metrics()) : "");
}

}  // namespace

NamedNumbers validate_for_best(const Session& session) {
  const Experiment& experiment = session.experiment;
  const auto evaluation =
      std::ranges::find(experiment.evaluations, experiment.kept.best_by, &EvaluationSettings::name);
  if (evaluation == experiment.evaluations.end()) {
    return {};
  }
  try {
    return {{validation_metric(experiment),
             validation_score(experiment, *evaluation, session.compute, session.states)}};
  } catch (const Diverged&) {
    // The next step tells better what is wrong.
    return {};
  } catch (const InputError& reason) {
    remark("warning: this checkpoint cannot be scored for train.checkpoint_best: {}", reason.what());
    return {};
  }
}

void keep_checkpoint_if_due(const Session& session, const RunFolder& run, const RunPosition& position) {
  const Experiment& experiment = session.experiment;
  const auto keep_in = [&](const RunFolder& kept) {
    keep(run, kept, experiment,
         [&] { write_encoder(kept.encoder(), experiment, session.states, position.step); });
  };
  const int64_t steps_per_epoch = experiment.steps_per_epoch();
  if (const RunFolder kept = kept_at(run, position.step, steps_per_epoch);
      experiment.kept.has(position.step, steps_per_epoch) && !fs::exists(kept.metrics())) {
    keep_in(kept);
  }
  if (experiment.kept.best_by.empty()) {
    return;
  }
  const RunFolder best{run.kept_checkpoints() / "best"};
  if (const std::optional<double> score = last_validation(run, experiment);
      score && score > last_validation(best, experiment)) {
    keep_in(best);
  }
}

void keep_finished_run(const RunFolder& run, int64_t steps_per_epoch) {
  const int64_t steps = read_results(run.results()).steps;
  const RunFolder kept =
      kept_at(run, steps > 0 ? steps : run.planned_steps(steps_per_epoch), steps_per_epoch);
  keep(run, kept, Experiment(run.read_manifest(), WeightsUse::none), [&] {
    for (const fs::path& file : {run.encoder(), run.lens(), run.evaluations(), run.report(),
                                 plots_folder(run.report()), run.results()}) {
      if (fs::exists(file)) {
        fs::copy(file, kept.folder / file.filename(),
                 fs::copy_options::recursive | fs::copy_options::overwrite_existing);
      }
    }
  });
  remark("The run as it was finished stays in {}", kept.folder.string());
}

}  // namespace sidelight
