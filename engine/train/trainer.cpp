#include "train/trainer.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/stop_signal.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "experiment/optimiser.hpp"

namespace sidelight {
namespace {

StepPlan plan_step_that_fits(const Experiment& experiment, const Compute& compute) {
  StepPlan step = plan_step(experiment, compute);
  if (step.plan.total_bytes() > compute.backend.memory_bytes()) {
    experiment.settings().refuse(
        "train.batch_size",
        fmt::format(
            "is {}, at which a step needs {}, but there are only {}; lower it, or the size of the images or "
            "the networks",
            experiment.train.batch.rows(), format_bytes(step.plan.total_bytes()),
            format_bytes(compute.backend.memory_bytes())));
  }
  return step;
}

void need_finite_outputs(const Executor& executor, const StepOutputs& outputs) {
  std::vector<std::string> faults;
  for (const std::string& term : outputs.terms) {
    if (const double value = executor.scalar(term); !std::isfinite(value)) {
      faults.push_back(fmt::format("the loss term '{}' is {}", term, std::isnan(value) ? "NaN" : "infinite"));
    }
  }
  for (const char* name : {"loss", "gradient_norm"}) {
    if (faults.empty() && !std::isfinite(executor.scalar(name))) {
      faults.push_back(
          fmt::format("'{}' is not finite, though each loss term is ({})", name, join(outputs.terms)));
    }
  }
  if (!faults.empty()) {
    throw Diverged("{}", join(faults, " and "));
  }
}

}  // namespace

Trainer::Trainer(const Experiment& experiment, const Compute& compute, RunFolder run, StateStore& states)
    : experiment_(experiment),
      compute_(compute),
      run_(std::move(run)),
      states_(states),
      step_(plan_step_that_fits(experiment, compute)),
      batches_(experiment, compute.threads),
      position_{.total_steps = experiment.train.epochs * batches_.steps_per_epoch(),
                .data_fingerprint = batches_.fingerprint()} {
  start_or_resume();
}

void Trainer::start_normalisation() {
  const NormalisationSettings& normalisation = experiment_.normalisation;
  write_normalisation(states_, normalisation.statistics_for(batches_.main(), nullptr, compute_.threads),
                      compute_.real);
  if (const std::optional<Components>& components = experiment_.components()) {
    for (const Component& component : components->list()) {
      const ImageSet& images = batches_.main(component.name);
      if (!component.mask_sets.empty() &&
          measure_channels(images, compute_.threads).mean == Numbers(component.shape.channels)) {
        experiment_.settings().refuse(
            component.table + ".mask",
            "leaves nothing of any image; check `invert`, and that `mask_above` is below the masks' values");
      }
      write_normalisation(states_, normalisation.statistics_for(images, &component, compute_.threads),
                          compute_.real, component.name);
    }
  }
}

void Trainer::start_or_resume() {
  if (!fs::exists(run_.checkpoint())) {
    experiment_.initialise(states_, compute_.real);
    start_normalisation();
    create_missing_states(step_.plan.graph(), states_);
    return;
  }
  const Checkpoint checkpoint(run_.checkpoint());
  if (checkpoint.position().data_fingerprint != position_.data_fingerprint) {
    throw InputError(
        "the images of data.main or data.side{} have changed since {} was started; restore them, or choose "
        "another --out",
        experiment_.partner_sets().empty() ? "" : ", or their masks or paired images,", run_.folder.string());
  }
  checkpoint.load_model(experiment_, compute_.real, states_);
  checkpoint.load_missing(step_.plan.graph(), states_);
  position_ = checkpoint.position();
  saved_step_ = position_.step;
}

void Trainer::train(const TrainOptions& options, const StepObserver& observe) {
  run_.write_manifest(experiment_);
  try {
    run_steps(options, observe);
  } catch (const Diverged& fault) {
    return_to_fallback();
    throw Diverged(
        "training diverged at step {}: {}.\n{} holds step {}. Lower optimiser.learning_rate or a loss "
        "weight, and choose another --out{}",
        position_.step, fault.what(), run_.checkpoint().string(), saved_step_.value_or(0),
        options.debug ? "" : "; the same command with --debug names the op");
  }
  drop_fallback();
  write_encoder(run_.encoder(), experiment_, states_, position_.step);
}

void Trainer::run_steps(const TrainOptions& options, const StepObserver& observe) {
  MetricsLog log(run_.metrics(), position_.step);
  save(log);
  Executor executor(step_.plan, states_);
  const int64_t last = std::min(options.stop_at.value_or(position_.total_steps), position_.total_steps);

  Stopwatch since_checkpoint;
  while (position_.step < last && !is_stop_requested()) {
    const Stopwatch step_time;
    const StepMetrics metrics = run_step(executor, log, options.debug);
    log.append(metrics);
    if (fallback_step_) {
      drop_fallback();
    }
    ++position_.step;
    position_.seconds += step_time.seconds();
    observe(metrics, position_);

    if (position_.step % experiment_.train.checkpoint_steps == 0 ||
        since_checkpoint.seconds() >= experiment_.train.checkpoint_seconds) {
      save(log);
      since_checkpoint = {};
    }
  }
  save(log);
}

StepMetrics Trainer::run_step(Executor& executor, MetricsLog& log, bool debug) {
  const sl::Progress progress{position_.step, position_.total_steps, batches_.steps_per_epoch()};
  const std::map<std::string, double> scheduled = feed_schedules(experiment_, progress, executor);
  try {
    batches_.feed(progress.step, executor);
  } catch (const InputError&) {
    // Too many images are unreadable. Once they are repaired, the run goes on from here.
    save(log);
    drop_fallback();
    throw;
  }
  if (debug) {
    executor.run_checked();
  } else {
    executor.run();
  }
  need_finite_outputs(executor, step_.outputs);

  StepMetrics metrics{.step = progress.step, .epoch = progress.step / progress.steps_per_epoch};
  for (const std::vector<std::string>& names :
       {{"loss"}, step_.outputs.terms, step_.outputs.metrics, {"gradient_norm"}}) {
    for (const std::string& name : names) {
      metrics.values.emplace_back(name, executor.scalar(name));
    }
  }
  metrics.values.insert(metrics.values.end(), scheduled.begin(), scheduled.end());
  return metrics;
}

void Trainer::save(MetricsLog& log) {
  run_.list_unreadable(experiment_.data);
  if (saved_step_ != position_.step) {
    // First the log, so that it never has fewer steps than the checkpoint.
    log.sync();
    drop_fallback();
    std::error_code no_link;
    fs::create_hard_link(run_.checkpoint(), run_.fallback_checkpoint(), no_link);
    fallback_step_ = no_link ? std::nullopt : saved_step_;
    write_checkpoint(run_.checkpoint(), states_, position_);
    saved_step_ = position_.step;
  }
}

void Trainer::drop_fallback() {
  fs::remove(run_.fallback_checkpoint());
  fallback_step_.reset();
}

void Trainer::return_to_fallback() {
  if (fallback_step_) {
    fs::rename(run_.fallback_checkpoint(), run_.checkpoint());
    saved_step_ = fallback_step_;
  }
  drop_fallback();
}

}  // namespace sidelight
