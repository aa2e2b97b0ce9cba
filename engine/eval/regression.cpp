// An evaluation that predicts a number by ridge regression.
#include <Eigen/Cholesky>
#include <sidelight/limits.hpp>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/context.hpp"
#include "base/numbers.hpp"
#include "data/rows/crops.hpp"
#include "data/tables/kept_columns.hpp"
#include "eval/classifier_file.hpp"
#include "eval/evaluator.hpp"
#include "eval/folds.hpp"
#include "eval/preparation.hpp"

namespace sidelight {
namespace {

constexpr std::array regression_metrics{
    MetricField{.name = "r2", .title = "R squared", .is_share = false},
    MetricField{.name = "spearman", .title = "rank correlation", .is_share = false, .is_correlation = true},
    MetricField{
        .name = "mean_absolute_error", .title = "mean absolute error", .is_share = false, .is_error = true}};
constexpr std::array regression_predictors{PredictorKind{"ridge", "ridge"}};

class NumberScorer : public Scorer {
 public:
  NumberScorer(Numbers truths, const Predictions& predictions) : truths_(std::move(truths)) {
    for (const Numbers& row : predictions) {
      predicted_.push_back(row[0]);
    }
    truth_order_ = order_of(truths_);
    predicted_order_ = order_of(predicted_);
  }

  Metrics measure(std::span<const double> given) const override {
    const Numbers weights = given.empty() ? Numbers(truths_.size(), 1) : Numbers(given.begin(), given.end());
    const double count = std::accumulate(weights.begin(), weights.end(), 0.0);
    const double mean = std::inner_product(weights.begin(), weights.end(), truths_.begin(), 0.0) / count;
    const Numbers a = centred_ranks(truths_, truth_order_, weights, count);
    const Numbers b = centred_ranks(predicted_, predicted_order_, weights, count);
    double distance = 0;
    double squared_error = 0;
    double spread = 0;
    std::array<double, 3> rank_products{};
    for (size_t row = 0; row < truths_.size(); ++row) {
      const double error = predicted_[row] - truths_[row];
      distance += weights[row] * std::abs(error);
      squared_error += weights[row] * error * error;
      spread += weights[row] * (truths_[row] - mean) * (truths_[row] - mean);
      rank_products[0] += weights[row] * a[row] * b[row];
      rank_products[1] += weights[row] * a[row] * a[row];
      rank_products[2] += weights[row] * b[row] * b[row];
    }
    return {regression_metrics,
            {rank_products[1] > 0 ? 1 - squared_error / spread : NAN,
             rank_products[0] / std::sqrt(rank_products[1] * rank_products[2]), distance / count}};
  }

 private:
  static Integers order_of(const Numbers& values) {
    Integers order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t row) { return values[row]; });
    return order;
  }

  /// Equal values share the mean of their ranks.
  static Numbers centred_ranks(const Numbers& values, const Integers& order, const Numbers& weights,
                               double count) {
    Numbers ranks(values.size());
    double below = 0;
    for (size_t first = 0, end = 0; first < order.size(); first = end) {
      double tied = 0;
      for (; end < order.size() && values[order[end]] == values[order[first]]; ++end) {
        tied += weights[order[end]];
      }
      for (size_t place = first; place < end; ++place) {
        ranks[order[place]] = below + (tied - count) / 2;
      }
      below += tied;
    }
    return ranks;
  }

  Numbers truths_;
  Numbers predicted_;
  Integers truth_order_;
  Integers predicted_order_;
};

/// One fit set, for any penalty. It solves for the features or for the images, whichever are fewer.
class Ridge {
 public:
  Ridge(const Matrix& features, const Numbers& targets)
      : prepare_(features, /*is_unit=*/true, /*is_standardised=*/true),
        mean_(MeanAndDeviation(targets).mean) {
    columns_ = Eigen::MatrixXf::Map(prepare_(features).values.data(), features.columns, features.rows)
                   .cast<double>();
    centred_ = Eigen::VectorXd::Map(targets.data(), features.rows).array() - mean_;
    const Eigen::MatrixXd narrow = is_wide() ? Eigen::MatrixXd(columns_.transpose()) : columns_;
    gram_.setZero(narrow.rows(), narrow.rows());
    gram_.selfadjointView<Eigen::Lower>().rankUpdate(narrow);
  }

  LinearHead solve(double penalty) const {
    throw_if_stop_requested();
    Eigen::MatrixXd penalised = gram_;
    penalised.diagonal().array() += penalty;
    const Eigen::VectorXd solution =
        penalised.llt().solve(is_wide() ? centred_ : Eigen::VectorXd(columns_ * centred_));
    const Eigen::VectorXd weight = is_wide() ? Eigen::VectorXd(columns_ * solution) : solution;
    return prepare_.fold_into(
        {.gives_numbers = true, .weight = {weight.begin(), weight.end()}, .bias = {mean_}});
  }

 private:
  bool is_wide() const { return columns_.rows() > columns_.cols(); }

  Preparation prepare_;
  double mean_;
  /// A column for each image.
  Eigen::MatrixXd columns_;
  Eigen::VectorXd centred_;
  Eigen::MatrixXd gram_;
};

class NumberPrediction : public Evaluator {
 public:
  NumberPrediction(Settings& settings, const std::string& table, const EvaluationSettings& /*evaluation*/)
      : column_{KeptColumn::Kind::number,
                settings.required_text(table + ".regression",
                                       {"Predicts the numbers in this column, in place of classes", "none"})},
        penalty_(settings.get(table + ".ridge", 0.0,
                              "The regression's penalty, which is scikit-learn's alpha; 0 takes the power of "
                              "ten with the least error on `validate`, or else on folds of the fit set",
                              sl::at_least(0))) {}

  bool has_target(const ImageSet& images, int64_t index) const override {
    return !column_.of(images, index).empty();
  }

  std::vector<std::string> check_sets(const Experiment& experiment,
                                      const EvaluationSettings& evaluation) const override {
    for (const std::string& name : evaluation.sets()) {
      const auto images = experiment.data.open_if_present(name);
      std::set<std::string> values{""};
      for (int64_t index = 0; images && index < images->size() && values.size() < 3; ++index) {
        values.insert(column_.of(*images, index));
      }
      if (images && values.size() < 3) {
        experiment.settings().refuse(
            "eval." + evaluation.name + ".regression",
            fmt::format("needs at least two different numbers in data.{}; name another column of its table",
                        name));
      }
    }
    return {};
  }

  Fitted fit_and_apply(const EvaluationInputs& inputs, Encoded fit, const Encoded* validate,
                       const Encoded& queries) const override {
    Answers answers{.selection = choose_penalty(inputs, fit, validate)};
    const Classifier saved{
        .classes = {column_.source},
        .head = Ridge(fit.features, targets_of(*fit.images)).solve(answers.selection.at("ridge")),
        .is_for_crops = shows_crops(inputs.experiment.data.source(inputs.evaluation.fit)),
        .is_without_lens = inputs.experiment.lens && !inputs.has_lens,
        .output = Classifier::Output::number};
    if (queries.images) {
      answers.repeats = {saved.head.probabilities(queries.features, inputs.compute)};
    }
    return {.answers = {{"ridge", std::move(answers)}},
            .save = [saved](const fs::path& file) { write_classifier(file, saved); }};
  }

  std::unique_ptr<Scorer> scorer(const EvaluationInputs& /*inputs*/, const ImageSet& images,
                                 const Predictions& predictions) const override {
    return std::make_unique<NumberScorer>(targets_of(images), predictions);
  }

  PredictionColumns columns(const EvaluationInputs& /*inputs*/, std::shared_ptr<const ImageSet> images,
                            Predictions predictions) const override {
    return {{"target", "prediction"},
            [targets = targets_of(*images), rows = std::move(predictions)](int64_t image) {
              return std::vector<Cell>{targets[image], rows[image][0]};
            }};
  }

 private:
  Numbers targets_of(const ImageSet& images) const {
    Numbers targets(images.size());
    for (int64_t index = 0; index < images.size(); ++index) {
      targets[index] = parse_number(column_.of(images, index)).value();
    }
    return targets;
  }

  Selection choose_penalty(const EvaluationInputs& inputs, const Encoded& fit,
                           const Encoded* validate) const {
    std::deque<std::pair<Ridge, Matrix>> trials;
    Numbers truths;
    const auto add_trial = [&](const Encoded& fitted, const Encoded& held_out) {
      trials.emplace_back(Ridge(fitted.features, targets_of(*fitted.images)), held_out.features);
      std::ranges::copy(targets_of(*held_out.images), std::back_inserter(truths));
    };
    if (validate != nullptr) {
      add_trial(fit, *validate);
    } else {
      for (const auto& [held_out, others] : inner_folds(*fit.images, Truths(fit.features.rows))) {
        add_trial(fit.select(others), fit.select(held_out));
      }
    }
    Selection best{{"ridge", penalty_ > 0 ? penalty_ : 1}, {"validation", 0}};
    double best_r2 = -HUGE_VAL;
    for (const double penalty :
         penalty_ > 0 ? Numbers{penalty_} : Numbers{1e6, 1e5, 1e4, 1e3, 100, 10, 1, 0.1}) {
      Predictions predicted;
      for (const auto& [ridge, held_out] : trials) {
        std::ranges::move(ridge.solve(penalty).probabilities(held_out, inputs.compute),
                          std::back_inserter(predicted));
      }
      const Metrics metrics = NumberScorer(truths, predicted).measure({});
      if (!(metrics["r2"] > best_r2)) {
        break;
      }
      best_r2 = metrics["r2"];
      const double score = metrics[heading(inputs).metric];
      best = {{"ridge", penalty}, {"validation", std::isnan(score) ? 0 : score}};
    }
    return best;
  }

  KeptColumn column_;
  double penalty_;
};

const AddedEvaluation<NumberPrediction> number_prediction("regression", regression_metrics,
                                                          regression_predictors);

}  // namespace
}  // namespace sidelight
