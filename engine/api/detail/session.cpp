#include "api/detail/session.hpp"

#include <algorithm>
#include <utility>

#include "api/checks.hpp"
#include "base/context.hpp"
#include "base/text.hpp"
#include "eval/features.hpp"
#include "lens/lens_file.hpp"
#include "runtime/load_backend.hpp"
#include "runtime/switches.hpp"
#include "train/run_checkpoints.hpp"

namespace sidelight {

namespace {

Compute with_precision_of_features(Compute compute) {
  const std::string& precision = current_context().precision;
  if (precision != "f32" && precision != "bf16") {
    throw InputError(R"(precision is '{}', but must be "f32" or "bf16")", precision);
  }
  if (precision == "bf16" && (!compute.backend.computes_in(DType::bf16) || compute.real != DType::f32)) {
    throw InputError("precision is bf16, which this run cannot have on {}; leave it out",
                     compute.backend.hardware());
  }
  compute.feature_activations = precision == "bf16" ? DType::bf16 : DType::f32;
  return compute;
}

}  // namespace

const Ranks& current_ranks() {
  return current_context().ranks != nullptr ? *current_context().ranks : one_rank();
}

std::unique_ptr<Backend> open_device() {
  const Context& context = current_context();
  const std::vector<std::string> devices{"auto", "cpu", "cuda", "reference"};
  if (std::ranges::count(devices, context.device) == 0) {
    throw InputError("there is no device '{}'; {}", context.device, suggest_name(context.device, devices));
  }
  if (context.threads < 1 || context.threads > most_threads) {
    throw InputError("threads is {}, but must be from 1 to {}", context.threads, most_threads);
  }
  const std::vector<std::string> disabled = disabled_switches();
  ChosenBackend chosen =
      choose_backend(context.device, {.threads = context.threads, .ranks = &current_ranks()});
  if (current_ranks().is_first() && !chosen.reason.empty()) {
    remark_once(
        fmt::format("Using {} ({}): {}", chosen.backend->name(), chosen.backend->hardware(), chosen.reason));
  }
  if (current_ranks().is_first() && !disabled.empty()) {
    remark_once(fmt::format("{} turns off {}", switches_variable, join(disabled)));
  }
  return std::move(chosen.backend);
}

void check_plan_on_gpu(Plan& plan) {
  if (plan.backend().is_gpu() && !is_disabled("first_run_check")) {
    load_checks().check_plan_once(plan);
  }
}

Session::Session(Manifest manifest, WeightsUse weights_use, bool has_begun)
    : experiment(std::move(manifest), weights_use),
      backend_(open_device()),
      compute(with_precision_of_features(experiment.compute_on(
          *backend_, current_context().threads, has_begun || weights_use == WeightsUse::none))),
      states(*backend_) {
  if (experiment.train.precision == "bf16" && compute.activations != DType::bf16 &&
      current_ranks().is_first()) {
    remark("Computing in f32, since {} has no bf16; only the rounding differs", backend_->hardware());
  }
}

RunPosition Session::load_model(const RunFolder& run) {
  const Checkpoint checkpoint = RunCheckpoints(run).open();
  checkpoint.load_model(experiment, compute.real, states);
  const RunPosition& position = checkpoint.position();
  if (position.step < position.total_steps && !run.is_kept_checkpoint()) {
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

}  // namespace sidelight
