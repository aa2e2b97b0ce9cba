#include "eval/targets.hpp"

#include <algorithm>
#include <cmath>

namespace sidelight {
namespace {

/// For each row and class: the weight of the class's being there, and of its not being there.
constexpr const char* with_input = "engine.with";
constexpr const char* without_input = "engine.without";

}  // namespace

FitTask::FitTask(const ClassifierSettings& settings, const Classes& all_classes, const Labelled& fit_set,
                 const Labelled* validation_set, uint64_t run_seed)
    : evaluation(settings),
      classes(all_classes),
      fit(fit_set),
      validate(validation_set),
      seed(run_seed),
      weights(all_classes, fit_set.truths, settings.is_balanced) {}

double FitTask::validation_score(const ClassScores& scores) const {
  const double score =
      ClassScorer(classes, validate->truths, scores).measure({})[leading_metric(evaluation.metric, classes)];
  return std::isnan(score) ? 0 : score;
}

Tensor FitTask::trace_loss(Tracer& tracer, const Tensor& logits) const {
  const Tensor with = tracer.input(with_input, logits.shape());
  if (!classes.is_multi_label) {
    return -sum(with * log_softmax(logits));
  }
  return sum(with * softplus(-logits) + tracer.input(without_input, logits.shape()) * softplus(logits));
}

void FitTask::feed_targets(Executor& executor, std::span<const int64_t> rows) const {
  const Graph& graph = executor.plan().graph();
  const TensorType& type = graph.types[graph.inputs.at(with_input)];
  const auto count = static_cast<double>(rows.size());
  Numbers with(type.elements());
  Numbers without(classes.is_multi_label ? type.elements() : 0);
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    const Integers& labels = fit.truths[rows[row]];
    for (const int64_t label : labels) {
      with[row * classes.known + label] = weights.with[label] / count;
    }
    for (int64_t label = 0; label < classes.known && classes.is_multi_label; ++label) {
      without[row * classes.known + label] =
          std::ranges::binary_search(labels, label) ? 0 : weights.without[label] / count;
    }
  }
  executor.set_input(with_input, {type, with});
  if (classes.is_multi_label) {
    executor.set_input(without_input, {type, without});
  }
}

AugmentDraw FitTask::draw(FitAugmentation kind, const View& view, int64_t epoch, int64_t image) const {
  Random random(seed, "classifier's augmentation", epoch, image);
  if (kind == FitAugmentation::views) {
    return draw_augmentation(view, fit.images->shape(), random);
  }
  AugmentDraw whole = whole_image(fit.images->shape());
  whole.flip_horizontal = kind == FitAugmentation::flip && random.chance(0.5) ? 1 : 0;
  return whole;
}

}  // namespace sidelight
