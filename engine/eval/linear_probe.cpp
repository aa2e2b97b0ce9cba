#include "eval/linear_probe.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/context.hpp"
#include "base/work_progress.hpp"
#include "eval/preparation.hpp"
#include "experiment/optimiser.hpp"

namespace sidelight {
namespace {

struct Candidate {
  double learning_rate;
  double penalty;
  int64_t repeat = 0;
};

/// One candidate, fitted by Adam or SGD an epoch at a time.
class Descent {
 public:
  Descent(const FitTask& task, const Candidate& candidate, const Compute& compute)
      : task_(task),
        settings_(task.evaluation.linear),
        candidate_(candidate),
        real_(compute.real),
        images_(task.fit.features.rows),
        rows_(settings_.batch_size == 0 ? images_ : std::min(settings_.batch_size, images_)),
        head_(LinearHead::blank(task.classes, task.fit.features.columns)),
        states_(compute.backend) {
    using Kind = OptimiserSettings::Kind;
    Tracer tracer(real_);
    trace_update(tracer,
                 {.kind = settings_.optimiser == ProbeSettings::Optimiser::adam ? Kind::adam : Kind::sgd,
                  .weight_decay = decay_of(candidate.penalty, task),
                  .exclude_1d = true},
                 trace_gradients(tracer, task, head_, rows_));
    create_missing_states(tracer.graph(), states_);
    executor_.emplace(Plan(tracer.graph(), compute.backend), states_);
  }

  void run_epoch(const Matrix& prepared, int64_t epoch) {
    const bool is_whole = rows_ == images_;
    const Integers order =
        is_whole ? all_rows(images_)
                 : Random(task_.seed, "probe's order", epoch, candidate_.repeat).permutation(images_);
    const int64_t all_updates = settings_.epochs * ((images_ + rows_ - 1) / rows_);
    const double peak = candidate_.learning_rate;
    for (int64_t first = 0; first < images_; first += rows_) {
      throw_if_stop_requested();
      if (!is_whole || epoch == 0 || settings_.augmentation != FitAugmentation::none) {
        const auto batch = std::span(order).subspan(first, std::min(rows_, images_ - first));
        executor_->set_input("features", prepared.select(batch).to_tensor(real_, 0, rows_));
        task_.feed_targets(*executor_, batch);
      }
      executor_->set_scalar(rate_input,
                            sl::cosine_ramp(peak, peak * settings_.end_factor, updates_, all_updates));
      executor_->set_scalar(update_count_input, static_cast<double>(++updates_));
      executor_->run();
    }
  }

  const LinearHead& head() {
    head_.read_states(states_);
    return head_;
  }

 private:
  const FitTask& task_;
  const ProbeSettings& settings_;
  Candidate candidate_;
  DType real_;
  int64_t images_;
  int64_t rows_;
  int64_t updates_ = 0;
  LinearHead head_;
  StateStore states_;
  std::optional<Executor> executor_;
};

class ProbeFitter {
 public:
  struct Outcome {
    FittedProbe probe;
    Candidate candidate{};
    double score = -1;
  };

  ProbeFitter(const FitTask& task, const Compute& compute, const View& view,
              const AugmentedFeatures& augmented)
      : task_(task),
        settings_(task.evaluation.linear),
        compute_(compute),
        view_(view),
        augmented_(augmented),
        prepare_(task.fit.features, settings_.is_unit, settings_.is_standardised),
        prepared_(prepare_(task.fit.features)) {}

  FittedProbe choose_penalty() const {
    const Matrix validation = task_.validate != nullptr ? prepare_(task_.validate->features) : Matrix();
    FittedProbe probe = choose_regression(task_, prepared_, validation, compute_);
    probe.head = prepare_.fold_into(std::move(probe.head));
    if (task_.validate != nullptr) {
      probe.selection["validation"] =
          task_.validation_score(probe.head.probabilities(task_.validate->features, compute_));
    }
    return probe;
  }

  /// Each candidate at its best epoch. They are fitted together, so that they share augmented features.
  std::vector<Outcome> fit(const std::vector<Candidate>& candidates) {
    std::vector<Outcome> outcomes(candidates.size());
    if (settings_.optimiser == ProbeSettings::Optimiser::lbfgs) {
      for (size_t index = 0; index < candidates.size(); ++index) {
        consider(outcomes[index], candidates[index],
                 fit_regression(task_, prepared_, candidates[index].penalty, compute_), {});
      }
      return outcomes;
    }
    std::deque<Descent> descents;
    for (const Candidate& candidate : candidates) {
      descents.emplace_back(task_, candidate, compute_);
    }
    WorkProgress progress("Fitting the probe", settings_.epochs);
    for (int64_t epoch = 0; epoch < settings_.epochs; ++epoch, progress.advance()) {
      const Matrix& features = features_for(epoch);
      for (size_t index = 0; index < candidates.size(); ++index) {
        descents[index].run_epoch(features, epoch);
        if (task_.validate != nullptr || epoch + 1 == settings_.epochs) {
          consider(outcomes[index], candidates[index], descents[index].head(),
                   {{"learning_rate", candidates[index].learning_rate}, {"epochs", epoch + 1}});
        }
      }
    }
    return outcomes;
  }

 private:
  void consider(Outcome& best, const Candidate& candidate, const LinearHead& fitted,
                Selection selection) const {
    LinearHead head = prepare_.fold_into(fitted);
    if (task_.validate == nullptr) {
      best = {{std::move(head)}, candidate};
      return;
    }
    const double score = task_.validation_score(head.probabilities(task_.validate->features, compute_));
    if (score > best.score) {
      selection.insert({{"l2", candidate.penalty}, {"validation", score}});
      best = {{std::move(head), std::move(selection)}, candidate, score};
    }
  }

  const Matrix& features_for(int64_t epoch) {
    const auto draw = [&](int64_t image) { return task_.draw(settings_.augmentation, view_, epoch, image); };
    if (settings_.augmentation == FitAugmentation::none) {
      return prepared_;
    }
    if (settings_.augmentation == FitAugmentation::views) {
      return of_epoch_ = prepare_(augmented_(draw));
    }
    if (flipped_.rows == 0) {
      AugmentDraw flip = whole_image(task_.fit.images->shape());
      flip.flip_horizontal = 1;
      flipped_ = prepare_(augmented_([&](int64_t) { return flip; }));
    }
    of_epoch_ = prepared_;
    for (int64_t image = 0; image < prepared_.rows; ++image) {
      if (draw(image).flip_horizontal != 0) {
        std::ranges::copy(flipped_.row(image), of_epoch_.row(image).begin());
      }
    }
    return of_epoch_;
  }

  const FitTask& task_;
  const ProbeSettings& settings_;
  const Compute& compute_;
  const View& view_;
  const AugmentedFeatures& augmented_;
  Preparation prepare_;
  Matrix prepared_;
  Matrix flipped_;
  Matrix of_epoch_;
};

}  // namespace

std::vector<FittedProbe> fit_probe(const FitTask& task, const Compute& compute, const View& view,
                                   const AugmentedFeatures& augmented) {
  const ProbeSettings& settings = task.evaluation.linear;
  ProbeFitter fitter(task, compute, view, augmented);
  if (settings.penalties.empty()) {
    return {fitter.choose_penalty()};
  }
  std::vector<Candidate> candidates;
  for (const double rate : settings.learning_rates) {
    for (const double penalty : settings.penalties) {
      candidates.push_back({rate, penalty});
    }
  }
  const ProbeFitter::Outcome best =
      std::ranges::max(fitter.fit(candidates), {}, &ProbeFitter::Outcome::score);

  std::vector<FittedProbe> probes{best.probe};
  candidates.clear();
  for (int64_t repeat = 1; repeat < settings.repeats; ++repeat) {
    candidates.push_back({best.candidate.learning_rate, best.candidate.penalty, repeat});
  }
  if (!candidates.empty()) {
    for (ProbeFitter::Outcome& outcome : fitter.fit(candidates)) {
      probes.push_back(std::move(outcome.probe));
    }
  }
  return probes;
}

}  // namespace sidelight
