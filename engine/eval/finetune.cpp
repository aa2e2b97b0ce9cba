#include "eval/finetune.hpp"

#include <algorithm>
#include <cmath>

#include "base/context.hpp"
#include "base/parallel.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "base/work_progress.hpp"
#include "experiment/optimiser.hpp"
#include "experiment/random_inputs.hpp"

namespace sidelight {
namespace {

OptimiserSettings optimiser_for(const FinetuneSettings& settings) {
  // The head starts from nothing, and the encoder should not move far.
  constexpr double head_rate_factor = 10;
  return {.kind = OptimiserSettings::Kind::adamw,
          .rate = {.start = settings.learning_rate / 100, .peak = settings.learning_rate, .warmup = 0.1},
          .weight_decay = settings.weight_decay,
          .exclude_1d = true,
          .groups = {{.name = "head",
                      .parameters = {LinearHead::weight_state, LinearHead::bias_state},
                      .rate_factor = head_rate_factor,
                      .weight_decay = settings.weight_decay}}};
}

void feed_random_inputs(Executor& executor, uint64_t seed, int64_t step) {
  const Graph& graph = executor.plan().graph();
  for (const auto& [name, input] : graph.inputs) {
    if (is_random_input(name)) {
      HostTensor numbers(graph.types[input]);
      draw_random_input(numbers, seed, name, step);
      executor.set_input(name, numbers);
    }
  }
}

int64_t rows_of_step(const FitTask& task) {
  return std::min(task.evaluation.finetune.batch_size, task.fit.images->size());
}

Plan plan_finetuning(const FitTask& task, const Experiment& experiment, const Compute& compute,
                     const LinearHead& head, bool has_lens) {
  const int64_t rows = rows_of_step(task);
  View view = experiment.views[0];
  view.interpolation = "bilinear";
  Tracer tracer(compute.real);
  const Tensor images = trace_view(tracer, images_type(rows, experiment.data.shape()), 0, view,
                                   experiment.normalisation.is_clipped());
  const Tensor features = has_lens ? trace_run_features(tracer, experiment, images, Model::Mode::training)
                                   : experiment.model.trace_features(tracer, images, Model::Mode::training);
  const Tensor loss = task.trace_loss(tracer, head.trace_logits(tracer, features));
  tracer.output("loss", loss);

  std::vector<std::string> names{LinearHead::weight_state, LinearHead::bias_state};
  const int64_t classes = std::ssize(head.bias);
  Tensors parameters{tracer.read_state(names[0], {compute.real, {classes, std::ssize(head.centre)}}),
                     tracer.read_state(names[1], {compute.real, {classes}})};
  for (const StateDeclaration& state : experiment.model.encoder_states()) {
    if (state.is_trained) {
      names.push_back(state.name);
      parameters.push_back(tracer.read_state(state.name, {compute.real, state.shape}));
    }
  }
  trace_update(tracer, optimiser_for(task.evaluation.finetune),
               gradients_by_name(tracer, loss, names, parameters));

  Plan plan(tracer.graph(), compute.backend,
            {.activations = compute.activations, .memory_limit = compute.memory_limit});
  if (plan.total_bytes() > compute.memory_limit) {
    experiment.settings().refuse(
        "eval." + task.evaluation.name + ".finetune.batch_size",
        fmt::format("is {}, at which a step needs {}, but there are only {}; lower it", rows,
                    format_bytes(plan.total_bytes()), format_bytes(compute.memory_limit)));
  }
  return plan;
}

}  // namespace

void check_finetuning_fits(const FitTask& task, const Experiment& experiment, const Compute& compute) {
  const Graph features = plan_features(experiment, compute).graph();
  const int64_t width = features.types[features.outputs.at("features")].shape[1];
  plan_finetuning(task, experiment, compute, LinearHead::blank(task.classes, width),
                  experiment.lens.has_value());
}

FinetunedEncoder::FinetunedEncoder(const FitTask& task, const Experiment& experiment, const Compute& compute,
                                   const Plan& features, bool has_lens, const StateStore& start)
    : task_(task),
      experiment_(experiment),
      compute_(compute),
      features_(features),
      has_lens_(has_lens),
      states_(compute.backend),
      head_(LinearHead::blank(task.classes, task.fit.features.columns)) {
  for (const StateDeclaration& state : experiment.model.encoder_states()) {
    states_.write(state.name, start.read(state.name));
  }
  // The normalisation and any lens, which stay as they are.
  for (const auto& [name, use] : features.graph().states) {
    states_.write(name, start.read(name));
  }
  head_.write_states(states_, compute.real);
  train();
}

NamedTensors FinetunedEncoder::encoder_states() const {
  NamedTensors values;
  for (const StateDeclaration& state : experiment_.model.encoder_states()) {
    values[state.name] = states_.read(state.name);
  }
  return values;
}

ClassScores FinetunedEncoder::probabilities(const std::shared_ptr<const ImageSet>& images) const {
  Executor encoder(features_, states_);
  return head_.probabilities(extract_features(encoder, images, compute_.threads), compute_);
}

void FinetunedEncoder::run_epoch(const Plan& step, const OptimiserSettings& optimiser, int64_t rows,
                                 int64_t epoch) {
  const FinetuneSettings& settings = task_.evaluation.finetune;
  const ImageSet& images = *task_.fit.images;
  const size_t bytes = images.shape().bytes();
  const int64_t steps = images.size() / rows;
  const Integers order = Random(task_.seed, "fine-tuning's order", epoch).permutation(images.size());
  Executor executor(step, states_);
  HostTensor batch(images_type(rows, images.shape()));
  HostTensor draws(draws_type(rows));
  WorkProgress progress("Fine-tuning", steps);
  for (int64_t done = 0; done < steps; ++done) {
    progress.advance();
    throw_if_stop_requested();
    const auto chosen = std::span(order).subspan(done * rows, rows);
    for_each_index(rows, compute_.threads, [&](int64_t row) {
      images.read(chosen[row], batch.as<uint8_t>().subspan(row * bytes, bytes));
      draws.as<AugmentDraw>()[row] =
          task_.draw(settings.augmentation, experiment_.views[0], epoch, chosen[row]);
    });
    executor.set_input(images_input(), batch);
    executor.set_input(draws_input(0), draws);
    task_.feed_targets(executor, chosen);
    const sl::Progress now{epoch * steps + done, settings.epochs * steps, steps};
    feed_random_inputs(executor, task_.seed, now.step);
    for (const auto& inputs : {experiment_.model.scheduled_values(now), update_inputs(optimiser, now)}) {
      for (const auto& [name, value] : inputs) {
        executor.set_scalar(name, value);
      }
    }
    executor.run();
    if (!std::isfinite(executor.scalar("loss"))) {
      throw Diverged("fine-tuning diverged in epoch {}; lower eval.{}.finetune.learning_rate", epoch + 1,
                     task_.evaluation.name);
    }
  }
  head_.read_states(states_);
}

void FinetunedEncoder::train() {
  const FinetuneSettings& settings = task_.evaluation.finetune;
  const OptimiserSettings optimiser = optimiser_for(settings);
  const int64_t rows = rows_of_step(task_);
  const Plan step = plan_finetuning(task_, experiment_, compute_, head_, has_lens_);
  create_missing_states(step.graph(), states_);

  NamedTensors best_encoder;
  LinearHead best_head;
  Stopwatch since_remark;
  for (int64_t epoch = 0; epoch < settings.epochs; ++epoch) {
    run_epoch(step, optimiser, rows, epoch);
    if (since_remark.seconds() > 10) {
      remark("fine-tuning for eval.{}: epoch {}/{}", task_.evaluation.name, epoch + 1, settings.epochs);
      since_remark = {};
    }
    if (task_.validate == nullptr) {
      continue;
    }
    const double score = task_.validation_score(probabilities(task_.validate->images));
    if (selection_.empty() || score > selection_.at("validation")) {
      selection_ = {{"epochs", epoch + 1}, {"validation", score}};
      best_encoder = encoder_states();
      best_head = head_;
    }
  }
  if (!selection_.empty()) {
    head_ = best_head;
    for (const auto& [name, value] : best_encoder) {
      states_.write(name, value);
    }
  }
}

}  // namespace sidelight
