#pragma once

#include <deque>
#include <optional>

#include "base/stopwatch.hpp"
#include "train/batches.hpp"
#include "train/metrics_log.hpp"
#include "train/run_checkpoints.hpp"
#include "train/step_graph.hpp"
#include "train/tensor_dump.hpp"

namespace sidelight {

struct TrainOptions {
  /// Pause once this many steps are done.
  std::optional<int64_t> stop_at;
  /// Run op by op, and name the first that gives a non-finite value.
  bool debug = false;
  /// The names for a TensorDump before each step.
  std::vector<std::string> dump;
  /// Looks at the weights every `monitor.epochs`, on the first rank. What it returns is logged with the step.
  std::function<NamedNumbers()> monitor;
  /// Called on the first rank whenever the run's checkpoint is up to date, which it is at each step that may
  /// be kept.
  std::function<void(const RunPosition&)> keep;
};

using StepObserver = std::function<void(const StepMetrics&, const RunPosition&)>;

/// Takes a run from its checkpoint, or from the start, towards its last step. Every rank has one.
class Trainer {
 public:
  /// Plans the step, loads the data and fills `states`. Writes nothing.
  Trainer(const Experiment& experiment, const Compute& compute, RunFolder run, StateStore& states);

  const RunPosition& position() const { return position_; }
  Plan& plan() { return step_.plan; }
  const StepOutputs& outputs() const { return step_.outputs; }

  /// Returns at the end of the run, at `stop_at` or at a stop signal, with the checkpoint and the encoder
  /// saved. Throws Diverged, with the last good checkpoint in place, if a value is not finite.
  void train(const TrainOptions& options, const StepObserver& observe);

 private:
  /// A step that the device may still be working on.
  struct StartedStep {
    PendingOutput scalars;
    std::map<std::string, double> scheduled;
  };

  void keep_sets_on_device();
  void start_normalisation();
  void start_optimiser();
  void start_or_resume();
  void need_same_data(const RunPosition& saved) const;
  void prepare_folder();
  void run_steps(const TrainOptions& options, const StepObserver& observe);
  Executor& executor();
  StartedStep start_step(int64_t step, bool debug);
  bool is_monitored(int64_t steps_done) const;
  /// Waits for the oldest started steps, and logs them, until only `left` remain.
  void finish_steps(size_t left, const TrainOptions& options, const StepObserver& observe);
  void save(const TrainOptions& options);

  const Experiment& experiment_;
  Compute compute_;
  /// Only the first touches the run folder.
  const Ranks& ranks_;
  RunFolder run_;
  RunCheckpoints checkpoints_;
  StateStore& states_;
  StepPlan step_;
  Batches batches_;
  /// Of the training data.
  std::string fingerprint_;
  /// Counts finished steps only.
  RunPosition position_;
  /// Whether the checkpoint is of a shorter run.
  bool is_lengthened_ = false;
  std::optional<MetricsLog> log_;
  /// Made when a step needs it, since the monitor takes its memory meanwhile.
  std::optional<Executor> executor_;
  std::optional<TensorDump> dump_;
  std::deque<StartedStep> started_;
  Stopwatch since_last_step_;
};

}  // namespace sidelight
