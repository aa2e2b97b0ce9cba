#include "eval/lens/finder.hpp"

#include <algorithm>
#include <cmath>

#include "base/context.hpp"
#include "base/random.hpp"
#include "base/work_progress.hpp"
#include "experiment/optimiser.hpp"

namespace sidelight {
namespace {

constexpr int64_t finder_steps = 200;
/// Of each of the two sets, in a step.
constexpr int64_t finder_rows = 6;

/// The strong decay keeps it from learning a few hundred images by heart.
OptimiserSettings finder_optimiser() {
  return {.kind = OptimiserSettings::Kind::adamw,
          .rate = {.start = 4e-5, .peak = 1.5e-3, .warmup = 0.1},
          .weight_decay = 1};
}

/// The main rows come first. An image's logit is a soft maximum of its patches' scores.
Tensor trace_finder_loss(Tracer& tracer, const Levels& levels) {
  const Tensor scores = trace_finder(tracer, levels);
  const Tensor logits = log_sum_exp(scores) - std::log(static_cast<double>(scores.size(1)));
  Numbers is_main(finder_rows, 1);
  is_main.resize(2 * finder_rows);
  return mean(softplus(logits) - logits * constant(logits, logits.shape(), is_main));
}

PatchBatch patches_of(PatchEncoder& encoder, const std::string& set, const Integers& rows) {
  PatchBatch images;
  encoder.visit(set, rows,
                [&](const PatchBatch& batch) { images.insert(images.end(), batch.begin(), batch.end()); });
  return images;
}

}  // namespace

void train_finder(Lens& lens, PatchEncoder& encoder, const Integers& main_rows, const Integers& side_rows,
                  uint64_t seed, const Compute& compute) {
  const std::array sets{patches_of(encoder, "main", main_rows), patches_of(encoder, "side", side_rows)};
  StateStore states(compute.backend);
  install_lens(lens, states, compute.real);

  Tracer tracer(compute.real);
  tracer.set_path("the finder");
  const Levels levels = encoder.trace_inputs(tracer, 2 * finder_rows);
  const Tensor loss = trace_finder_loss(tracer, levels);
  std::vector<std::string> names;
  Tensors parameters;
  for (const StateDeclaration& parameter : finder_parameters(levels.patches.size(2))) {
    states.write(parameter.name, parameter.initial_value(seed, compute.real));
    names.push_back(parameter.name);
    parameters.push_back(tracer.read_state(parameter.name, {compute.real, parameter.shape}));
  }
  const OptimiserSettings optimiser = finder_optimiser();
  trace_update(tracer, optimiser, gradients_by_name(tracer, loss, names, parameters));
  create_missing_states(tracer.graph(), states);

  Executor executor({tracer.graph(), compute.backend}, states);
  WorkProgress progress("Training the finder", finder_steps);
  for (int64_t step = 0; step < finder_steps; ++step) {
    throw_if_stop_requested();
    progress.advance();
    Random random(seed, "the finder's batch", step);
    PatchBatch batch;
    for (const PatchBatch& images : sets) {
      std::generate_n(std::back_inserter(batch), finder_rows,
                      [&] { return images[random.below(std::ssize(images))]; });
    }
    feed_patches(executor, batch);
    for (const auto& [name, value] : update_inputs(optimiser, {step, finder_steps, finder_steps})) {
      executor.set_scalar(name, value);
    }
    executor.run();
  }
  for (const std::string& name : names) {
    lens[name] = states.read(name).converted_to(DType::f32);
  }
}

}  // namespace sidelight
