#include "eval/logistic.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "eval/folds.hpp"
#include "eval/lbfgs.hpp"
#include "experiment/held_out_rows.hpp"

namespace sidelight {
namespace {

constexpr double final_tolerance = 1e-5;

/// One fit set, for one penalty after another. Each starts from where the last has ended.
class Regression {
 public:
  Regression(const FitTask& task, const Matrix& prepared, const Compute& compute)
      : head(LinearHead::blank(task.classes, prepared.columns)),
        real_(compute.real),
        unit_decay_(decay_of(1, task)),
        states_(compute.backend) {
    Tracer tracer(real_);
    for (const auto& [name, gradient] : trace_gradients(tracer, task, head, prepared.rows)) {
      tracer.output(name, gradient);
    }
    head.write_states(states_, real_);
    executor_.emplace(Plan(tracer.graph(), compute.backend), states_);
    executor_->set_input("features", prepared.to_tensor(real_));
    task.feed_targets(*executor_, all_rows(prepared.rows));
  }

  void solve(double penalty, int64_t most_iterations, double tolerance = final_tolerance) {
    const double decay = penalty * unit_decay_;
    const int64_t weights = std::ssize(head.weight);
    const auto move_to = [&](const Numbers& point) {
      head.weight.assign(point.begin(), point.begin() + weights);
      head.bias.assign(point.begin() + weights, point.end());
    };
    const auto objective = [&](const Numbers& point, Numbers& gradient) {
      move_to(point);
      head.write_states(states_, real_);
      executor_->run();
      gradient = executor_->output(LinearHead::weight_state).numbers();
      std::ranges::copy(executor_->output(LinearHead::bias_state).numbers(), std::back_inserter(gradient));
      double value = executor_->scalar("loss");
      for (int64_t at = 0; at < weights; ++at) {
        value += decay / 2 * point[at] * point[at];
        gradient[at] += decay * point[at];
      }
      return value;
    };
    Numbers start = head.weight;
    start.insert(start.end(), head.bias.begin(), head.bias.end());
    move_to(minimise(objective, std::move(start), most_iterations, tolerance));
  }

  /// Only as well as it takes to tell this penalty from the next.
  void solve_roughly(double penalty, int64_t most_iterations) {
    solve(penalty, std::min<int64_t>(most_iterations, 100),
          std::clamp(0.02 * penalty * unit_decay_, final_tolerance, 1e-3));
  }

  LinearHead head;

 private:
  DType real_;
  double unit_decay_;
  StateStore states_;
  std::optional<Executor> executor_;
};

/// Regressions, each with images that it is not fitted on.
class PenaltyTrials {
 public:
  PenaltyTrials(const FitTask& task, const Matrix& prepared, const Matrix& validation, const Compute& compute)
      : task_(task), compute_(compute) {
    if (task.validate != nullptr) {
      add(task, prepared, validation, task.validate->truths);
      return;
    }
    std::vector<InnerFold> folds = inner_folds(*task.fit.images, task.fit.truths);
    // With so many, one fold tells enough.
    if (folds.size() > 1 && prepared.rows >= 6000 &&
        std::ranges::max(number_groups(*task.fit.images)) >= 600) {
      folds.resize(1);
    }
    for (const auto& [held_out, fitted] : folds) {
      const Labelled rest{{.features = prepared.select(fitted)}, select_items(task.fit.truths, fitted)};
      add({task.evaluation, task.classes, rest, nullptr, task.seed}, rest.features, prepared.select(held_out),
          select_items(task.fit.truths, held_out));
    }
  }

  /// Whether any held-out image has a class that its regression has seen.
  bool can_tell() const { return std::ranges::count(is_learnable_, true) > 0; }

  struct Outcome {
    double penalty = 1;
    double loss = HUGE_VAL;
    ClassScores probabilities;
    LinearHead head;
  };

  Outcome run(double penalty) {
    Outcome outcome{.penalty = penalty};
    for (size_t index = 0; index < regressions_.size(); ++index) {
      regressions_[index].solve_roughly(penalty, task_.evaluation.linear.epochs);
      std::ranges::move(regressions_[index].head.probabilities(held_out_[index], compute_),
                        std::back_inserter(outcome.probabilities));
    }
    outcome.loss = mean_loss(outcome.probabilities);
    outcome.head = regressions_[0].head;
    return outcome;
  }

  double score(const Outcome& outcome) const {
    return FitTask(task_.evaluation, task_.classes, task_.fit, &pooled_, task_.seed)
        .validation_score(outcome.probabilities);
  }

 private:
  void add(const FitTask& part, const Matrix& prepared, Matrix held_out, const Truths& truths) {
    regressions_.emplace_back(part, prepared, compute_);
    held_out_.push_back(std::move(held_out));
    const std::set<Integers> seen(part.fit.truths.begin(), part.fit.truths.end());
    for (const Integers& labels : truths) {
      pooled_.truths.push_back(labels);
      is_learnable_.push_back(part.classes.is_multi_label || seen.contains(labels));
    }
  }

  /// The loss that is fitted. On few images it is far steadier than a count of mistakes.
  double mean_loss(const ClassScores& probabilities) const {
    const auto surprise = [](double probability) { return -std::log(std::max(probability, 1e-7)); };
    double sum = 0;
    for (size_t image = 0; image < probabilities.size(); ++image) {
      for (int64_t label = 0; label < task_.classes.known && is_learnable_[image]; ++label) {
        const double probability = probabilities[image][label];
        if (std::ranges::binary_search(pooled_.truths[image], label)) {
          sum += task_.weights.with[label] * surprise(probability);
        } else if (task_.classes.is_multi_label) {
          sum += task_.weights.without[label] * surprise(1 - probability);
        }
      }
    }
    return sum / static_cast<double>(std::ranges::count(is_learnable_, true));
  }

  const FitTask& task_;
  const Compute& compute_;
  std::deque<Regression> regressions_;
  std::vector<Matrix> held_out_;
  /// The labels of all of those in turn.
  Labelled pooled_;
  std::vector<bool> is_learnable_;
};

/// The exponent of the first penalty to try. A stronger one would leave the features less say than the sizes
/// of the classes, which differ from fold to fold.
int strongest_exponent(const Matrix& prepared) {
  const double squares =
      std::inner_product(prepared.values.begin(), prepared.values.end(), prepared.values.begin(), 0.0);
  return static_cast<int>(std::log10(std::clamp(3 * std::sqrt(squares), 1.0, 1e6)));
}

/// From strong penalties, which take few iterations, to weak ones, until the loss stops falling.
PenaltyTrials::Outcome walk_penalties(PenaltyTrials& trials, int strongest) {
  constexpr int weakest = -3;
  constexpr double least_gain = 1e-3;
  PenaltyTrials::Outcome best = trials.run(std::pow(10.0, strongest));
  for (int exponent = strongest - 1; exponent >= weakest; --exponent) {
    PenaltyTrials::Outcome next = trials.run(std::pow(10.0, exponent));
    if (next.loss < best.loss - least_gain) {
      best = std::move(next);
    } else if (exponent < strongest - 1) {
      // The first step is forgiven, because a faint signal may show only later.
      break;
    }
  }
  return best;
}

}  // namespace

/// Two classes have two opposite rows of weights, of half the size of the one row that a binary
/// logistic regression has, and get the same penalty as that.
double decay_of(double penalty, const FitTask& task) {
  const bool is_binary = task.classes.known == 2 && !task.classes.is_multi_label;
  return (is_binary ? 2 : 1) * penalty / static_cast<double>(task.fit.features.rows);
}

Integers all_rows(int64_t count) {
  Integers rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::map<std::string, Tensor> trace_gradients(Tracer& tracer, const FitTask& task, const LinearHead& head,
                                              int64_t rows) {
  const Tensor features = tracer.input("features", Shape{rows, task.fit.features.columns});
  const Tensor loss = task.trace_loss(tracer, head.trace_logits(tracer, features));
  tracer.output("loss", loss);
  const auto state = [&](const char* name) { return tracer.tensor(tracer.graph().states.at(name).before); };
  const Tensors gradients = grad(loss, {state(LinearHead::weight_state), state(LinearHead::bias_state)});
  return {{LinearHead::weight_state, gradients[0]}, {LinearHead::bias_state, gradients[1]}};
}

LinearHead fit_regression(const FitTask& task, const Matrix& prepared, double penalty,
                          const Compute& compute) {
  Regression regression(task, prepared, compute);
  regression.solve(penalty, task.evaluation.linear.epochs);
  return regression.head;
}

LinearHead fit_roughly(const FitTask& task, const Matrix& prepared, double penalty, const Compute& compute) {
  Regression regression(task, prepared, compute);
  regression.solve_roughly(penalty, task.evaluation.linear.epochs);
  return regression.head;
}

FittedProbe choose_regression(const FitTask& task, const Matrix& prepared, const Matrix& validation,
                              const Compute& compute) {
  PenaltyTrials::Outcome best{.head = LinearHead::blank(task.classes, prepared.columns)};
  Selection selection;
  if (PenaltyTrials trials(task, prepared, validation, compute); trials.can_tell()) {
    best = walk_penalties(trials, strongest_exponent(prepared));
    selection["validation"] = trials.score(best);
  }
  selection["l2"] = best.penalty;
  Regression regression(task, prepared, compute);
  regression.head.weight = best.head.weight;
  regression.solve(best.penalty, task.evaluation.linear.epochs);
  return {regression.head, selection};
}

}  // namespace sidelight
