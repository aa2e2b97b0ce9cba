#include "cli/session.hpp"

#include <utility>

#include "base/console.hpp"
#include "base/text.hpp"
#include "eval/features.hpp"
#include "eval/lens/lens_file.hpp"
#include "runtime/launcher.hpp"
#include "runtime/load_backend.hpp"
#include "runtime/switches.hpp"
#include "train/run_checkpoints.hpp"

namespace sidelight {

std::unique_ptr<Backend> open_device(const DeviceArguments& device) {
  const std::vector<std::string> disabled = disabled_switches();
  ChosenBackend chosen = choose_backend(device.device, {.threads = device.threads, .ranks = &joined_ranks()});
  // The demo opens a device for each of its runs.
  static bool has_explained = false;
  if (joined_ranks().is_first() && !std::exchange(has_explained, true)) {
    if (!chosen.reason.empty()) {
      remark("Using {} ({}): {}", chosen.backend->name(), chosen.backend->hardware(), chosen.reason);
    }
    if (!disabled.empty()) {
      remark("{} turns off {}", switches_variable, join(disabled));
    }
  }
  return std::move(chosen.backend);
}

Session::Session(Manifest manifest, const DeviceArguments& device, WeightsUse weights_use, bool has_begun)
    : experiment(std::move(manifest), weights_use),
      backend_(open_device(device)),
      compute(experiment.compute_on(*backend_, device.threads, has_begun || weights_use == WeightsUse::none)),
      states(*backend_) {
  if (experiment.train.precision == "bf16" && compute.activations != DType::bf16 &&
      joined_ranks().is_first()) {
    remark("Computing in f32, since {} has no bf16; only the rounding differs", backend_->hardware());
  }
}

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

void Session::load_lens(const RunFolder& run) {
  if (!experiment.lens) {
    return;
  }
  if (!fs::exists(run.lens())) {
    throw InputError(
        "{} does not exist, since a lens is fitted only when training ends; finish the run with `train`, or "
        "write it with `eval`",
        run.lens().string());
  }
  install_lens(read_lens_file(run.lens(), plan_features(experiment, compute).graph()), states, compute.real);
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    remark("warning: {}", warning);
  }
}

}  // namespace sidelight
