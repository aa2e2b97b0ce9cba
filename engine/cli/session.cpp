#include "cli/session.hpp"

#include <utility>

#include "base/console.hpp"
#include "report/html_report.hpp"
#include "runtime/launcher.hpp"
#include "runtime/load_backend.hpp"
#include "train/run_checkpoints.hpp"

namespace sidelight {

std::unique_ptr<Backend> open_device(const DeviceArguments& device) {
  ChosenBackend chosen = choose_backend(device.device, {.threads = device.threads, .ranks = &joined_ranks()});
  // The demo opens a device for each of its runs.
  static bool has_explained = false;
  if (!chosen.reason.empty() && joined_ranks().is_first() && !std::exchange(has_explained, true)) {
    remark("Using {} ({}): {}", chosen.backend->name(), chosen.backend->hardware(), chosen.reason);
  }
  return std::move(chosen.backend);
}

Session::Session(Manifest manifest, const DeviceArguments& device, WeightsUse weights_use)
    : experiment(std::move(manifest), weights_use),
      backend_(open_device(device)),
      compute(experiment.compute_on(*backend_, device.threads)),
      states(*backend_) {}

RunPosition Session::load_model(const RunFolder& run) {
  const Checkpoint checkpoint = RunCheckpoints(run).open();
  checkpoint.load_model(experiment, compute.real, states);
  const RunPosition& position = checkpoint.position();
  if (position.step < position.total_steps) {
    remark("warning: {} is unfinished, at step {} of {}{}", run.folder.string(), position.step,
           position.total_steps,
           fs::exists(run.results()) ? "; remove its results.json, and `train` repeats the lost steps" : "");
  }
  return position;
}

Results Session::evaluate_run(const RunFolder& run, const RunPosition& position) const {
  const auto images = static_cast<double>(position.step * experiment.train.batch.rows());
  Results results{.evaluations = evaluate(experiment, compute, states),
                  .images_per_s = position.seconds > 0 ? images / position.seconds : 0};
  for (const auto& [name, reader] : experiment.data.all_unreadable()) {
    if (const size_t count = reader.reasons().size(); count > 0) {
      remark("warning: {} of the {} images of data.{} could not be read and were skipped{}", count,
             reader.set().size(), name,
             position.step == position.total_steps ? "; " + run.unreadable().string() + " lists them" : "");
    }
  }
  if (position.step == position.total_steps) {
    run.list_unreadable(experiment.data);
    write_html_report(run, results);
    write_results(run.results(), results);
  }
  return results;
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    remark("warning: {}", warning);
  }
}

void print_results(const Results& results) {
  if (results.evaluations.empty()) {
    say("The manifest has no [eval.NAME] table, so nothing was scored.");
  } else {
    say("{}", format_table(accuracy_table(results)));
  }
}

}  // namespace sidelight
