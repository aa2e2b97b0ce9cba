#include "train/trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/context.hpp"
#include "base/file_replacement.hpp"
#include "base/text.hpp"
#include "experiment/optimiser.hpp"
#include "graph/call_sites.hpp"
#include "runtime/split_rows.hpp"
#include "train/across_ranks.hpp"
#include "train/image_cache.hpp"
#include "train/listing_fingerprint.hpp"
#include "train/provenance.hpp"
#include "train/step_memory.hpp"

namespace sidelight {
namespace {

void need_finite_outputs(const StepMetrics& metrics, const StepOutputs& outputs) {
  const std::map<std::string, double> values(metrics.values.begin(), metrics.values.end());
  std::vector<std::string> faults;
  for (const std::string& term : outputs.terms) {
    if (const double value = values.at(term); !std::isfinite(value)) {
      faults.push_back(fmt::format("the loss term '{}' is {}", term, std::isnan(value) ? "NaN" : "infinite"));
    }
  }
  for (const char* name : {"loss", "gradient_norm"}) {
    if (faults.empty() && !std::isfinite(values.at(name))) {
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
      ranks_(compute.backend.ranks()),
      run_(std::move(run)),
      checkpoints_(run_),
      states_(states),
      step_(plan_step_that_fits(experiment, compute)),
      batches_(experiment, compute.threads, ranks_, /*keeps_whole_sets=*/compute.backend.is_gpu(),
               image_cache_bytes(experiment, compute, step_.plan.total_bytes())),
      fingerprint_(batches_.fingerprint() + listing_fingerprint(experiment, compute.threads)),
      position_{.total_steps = experiment.train.total_steps(batches_.steps_per_epoch())} {
  keep_sets_on_device();
  need_same_run_on_all_ranks(experiment, step_.plan, fingerprint_, compute.threads);
  if (ranks_.is_first()) {
    start_or_resume();
  }
  share_start(ranks_, states_, position_);
}

void Trainer::keep_sets_on_device() {
  if (!compute_.backend.is_gpu() || batches_.images_in_memory() == 0 || step_.plan.parts() > 1) {
    return;
  }
  // Streaming costs less than recomputing, so no room is made for the sets.
  Compute unlimited = compute_;
  unlimited.memory_limit = SIZE_MAX;
  StepPlan resident = plan_step(experiment_, unlimited, batches_.images_in_memory());
  if (resident.plan.total_bytes() <= compute_.memory_limit) {
    step_ = std::move(resident);
  }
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
      // A positive passes through the images' own encoder, so it must be on their scale.
      write_normalisation(states_,
                          &component == experiment_.positive()
                              ? read_normalisation(states_)
                              : normalisation.statistics_for(images, &component, compute_.threads),
                          compute_.real, component.name);
    }
  }
}

void Trainer::start_optimiser() {
  const Graph& graph = step_.plan.graph();
  if (const StartingState& start = experiment_.start; !start.file().empty()) {
    const Checkpoint source(start.file());
    const bool is_taken = start.is_of_same_optimiser() && source.has_missing(graph, states_);
    if (is_taken) {
      source.load_missing(graph, states_);
      position_.earlier_updates = source.position().earlier_updates + source.position().step;
    }
    remark("Starting from step {} of {}, {}", source.position().step, start.file().parent_path().string(),
           is_taken ? "with its optimiser's state"
                    : "but with a fresh optimiser, since that run's is not the same");
    for (const std::string& note : start.notes()) {
      remark("{}", note);
    }
  }
  create_missing_states(graph, states_);
}

void Trainer::start_or_resume() {
  if (!run_.has_started()) {
    experiment_.initialise(states_, compute_.real);
    start_normalisation();
    start_optimiser();
    return;
  }
  const Checkpoint checkpoint = checkpoints_.open();
  need_same_data(checkpoint.position());
  checkpoint.load_model(experiment_, compute_.real, states_);
  experiment_.initialise_teacher(states_, compute_.real);
  checkpoint.load_missing(step_.plan.graph(), states_);
  const int64_t total_steps = std::exchange(position_, checkpoint.position()).total_steps;
  is_lengthened_ = std::exchange(position_.total_steps, total_steps) != total_steps;
  if (is_lengthened_) {
    remark("The run now ends at step {}, not {}. Its schedules go on as if it had been planned so",
           total_steps, checkpoint.position().total_steps);
  }
}

void Trainer::need_same_data(const RunPosition& saved) const {
  const bool is_same = fs::exists(run_.fingerprint()) && read_file(run_.fingerprint()) == fingerprint_;
  if (is_same && saved.step > position_.total_steps) {
    throw InputError(
        "{} has already taken {} steps, but the manifest now ends it at {}; raise train.epochs or "
        "train.steps",
        run_.folder.string(), saved.step, position_.total_steps);
  }
  const bool is_as_long = saved.total_steps == position_.total_steps ||
                          saved.total_steps == run_.planned_steps(batches_.steps_per_epoch());
  if (is_as_long && !fs::exists(run_.fingerprint())) {
    remark("warning: {} is missing, so the images are taken as they are now", run_.fingerprint().string());
  } else if (!is_same) {
    throw InputError(
        "the images of data.main or data.side{} have changed since {} was started; restore them, or choose "
        "another --out{}{}",
        experiment_.partner_sets().empty() ? "" : ", or their masks or paired images,", run_.folder.string(),
        fs::exists(run_.rows()) ? "" : changed_rules_hint,
        is_as_long ? ".\nTo go on with images that you have repaired, remove " + run_.fingerprint().string()
                   : "");
  }
}

void Trainer::prepare_folder() {
  run_.remove_leftovers();
  checkpoints_.discard_damaged();
  // Before the manifest, or else a kill could leave the longer run with a checkpoint that says it is
  // finished.
  if (is_lengthened_) {
    RunCheckpoints(run_).save(states_, position_);
  }
  run_.write_manifest(experiment_, /*is_training=*/true);
  if (!experiment_.start.file().empty()) {
    link_or_copy(experiment_.start.file(), run_.start());
  }
  record_provenance(run_, experiment_, compute_, step_.plan, position_.step);
  write_file_atomically(run_.fingerprint(), fingerprint_);
  log_.emplace(run_.metrics(), position_.step, batches_.steps_per_epoch());
}

void Trainer::train(const TrainOptions& options, const StepObserver& observe) {
  const ContextScope between_steps_only(current_context(), /*is_stop_deferred=*/true);
  if (!options.dump.empty()) {
    dump_.emplace(experiment_, compute_, options.dump, states_);
  }
  if (!ranks_.is_first()) {
    run_steps(options, observe);
    return;
  }
  prepare_folder();
  try {
    run_steps(options, observe);
  } catch (const Diverged& fault) {
    // Weights can be finite and have blown up already, which only the step after them shows.
    if (checkpoints_.step() == position_.step) {
      checkpoints_.step_back();
    }
    throw Diverged(
        "training diverged at step {}: {}.\n{} holds step {}. Lower optimiser.learning_rate or a loss "
        "weight, and choose another --out{}",
        position_.step, CallSites::explain(fault.what()), run_.checkpoint().string(),
        checkpoints_.step().value_or(0),
        options.debug ? "" : "; the same command with --debug names the op and its line");
  }
  write_encoder(run_.encoder(), experiment_, states_, position_.step);
}

void Trainer::run_steps(const TrainOptions& options, const StepObserver& observe) {
  save(options);
  const int64_t last = std::min(options.stop_at.value_or(position_.total_steps), position_.total_steps);
  // A GPU always has the next step queued, so its metrics are read one step late.
  const size_t steps_ahead = compute_.backend.is_gpu() && !options.debug ? 1 : 0;

  Stopwatch since_checkpoint;
  for (int64_t step = position_.step; step < last && !ranks_.any(is_stop_requested()); ++step) {
    try {
      started_.push_back(start_step(step, options.debug));
    } catch (const InputError&) {
      // Too many images are unreadable. Once they are repaired, the run goes on from here; or from the last
      // checkpoint, if other ranks are in the middle of this step.
      if (ranks_.count == 1) {
        finish_steps(0, options, observe);
        save(options);
      }
      throw;
    }
    const bool may_be_kept = experiment_.kept.has(step + 1, batches_.steps_per_epoch()) ||
                             (!experiment_.kept.best_by.empty() && is_monitored(step + 1));
    const bool is_saved = may_be_kept || (step + 1) % experiment_.train.checkpoint_steps == 0 ||
                          ranks_.any(since_checkpoint.seconds() >= experiment_.train.checkpoint_seconds);
    finish_steps(is_saved || is_monitored(step + 1) ? 0 : steps_ahead, options, observe);
    if (is_saved) {
      save(options);
      since_checkpoint = since_last_step_ = {};
    }
  }
  finish_steps(0, options, observe);
  save(options);
  executor_.reset();
}

Executor& Trainer::executor() {
  if (!executor_) {
    executor_.emplace(step_.plan, states_);
    executor_->set_scalar(rank_input, ranks_.index);
    if (step_.plan.graph().inputs.contains(rows_input)) {
      batches_.upload_sets(*executor_);
    }
    since_last_step_ = {};
  }
  return *executor_;
}

bool Trainer::is_monitored(int64_t steps_done) const {
  const int64_t period = experiment_.monitor.epochs * batches_.steps_per_epoch();
  return period > 0 && (steps_done % period == 0 || steps_done == position_.total_steps);
}

Trainer::StartedStep Trainer::start_step(int64_t step, bool debug) {
  Executor& executor = this->executor();
  if (dump_) {
    dump_->write({step, position_.total_steps, batches_.steps_per_epoch()}, batches_, run_.folder / "dump");
  }
  std::map<std::string, double> scheduled =
      feed_schedules(experiment_, {step, position_.total_steps, batches_.steps_per_epoch()}, executor,
                     position_.earlier_updates);
  batches_.feed(step, executor);
  if (debug) {
    executor.run_checked();
  } else {
    executor.run();
  }
  return {executor.output_later(scalars_output), std::move(scheduled)};
}

void Trainer::finish_steps(size_t left, const TrainOptions& options, const StepObserver& observe) {
  for (; started_.size() > left; started_.pop_front()) {
    StartedStep& step = started_.front();
    const Numbers scalars = step.scalars.take().numbers();
    StepMetrics metrics{.step = position_.step, .epoch = position_.step / batches_.steps_per_epoch()};
    for (const std::string& name : step_.outputs.all()) {
      metrics.values.emplace_back(name, scalars[metrics.values.size()]);
    }
    need_finite_outputs(metrics, step_.outputs);
    metrics.values.insert(metrics.values.end(), step.scheduled.begin(), step.scheduled.end());

    position_.seconds += std::exchange(since_last_step_, {}).seconds();
    if (is_monitored(position_.step + 1)) {
      // On every rank, so that all record their collectives anew together.
      compute_.backend.finish();
      executor_.reset();
      if (options.monitor) {
        std::ranges::move(options.monitor(), std::back_inserter(metrics.values));
      }
    }
    if (log_) {
      log_->append(metrics);
    }
    ++position_.step;
    observe(metrics, position_);
  }
}

void Trainer::save(const TrainOptions& options) {
  batches_.share_unreadable();
  if (!ranks_.is_first()) {
    return;
  }
  run_.list_unreadable(experiment_.data);
  if (checkpoints_.step() != position_.step) {
    // First the log, so that it never has fewer steps than the checkpoint.
    log_->sync();
    checkpoints_.save(states_, position_);
  }
  if (options.keep) {
    options.keep(position_);
  }
}

}  // namespace sidelight
