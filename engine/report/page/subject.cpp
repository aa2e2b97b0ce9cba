#include "report/page/subject.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace sidelight {
namespace {

/// `read` of each run's results that have that evaluation and classifier.
template <typename Read>
auto read_each(const Subject& subject, const std::string& evaluation, const std::string& classifier,
               const Read& read) {
  std::vector<std::invoke_result_t<Read, EvaluationResult>> values;
  for (const RunRecord& run : subject.runs) {
    const EvaluationResult* result = run.results ? run.results->find(evaluation) : nullptr;
    if (result != nullptr && result->trained.contains(classifier)) {
      values.push_back(read(*result));
    }
  }
  return values;
}

}  // namespace

std::span<const EvaluationResult> Subject::evaluations() const {
  if (runs.empty() || !runs[0].results) {
    return {};
  }
  return runs[0].results->evaluations;
}

const EvaluationResult* Subject::find(const std::string& evaluation) const {
  return evaluations().empty() ? nullptr : runs[0].results->find(evaluation);
}

int64_t Subject::steps() const {
  return runs.empty() || !runs[0].results ? 0 : runs[0].results->steps;
}

Numbers Subject::scores(const std::string& evaluation, const std::string& classifier,
                        const std::string& metric, Features features) const {
  return read_each(*this, evaluation, classifier, [&](const EvaluationResult& result) {
    return result.scores_of(features).at(classifier).metrics[metric];
  });
}

std::vector<Estimate> Subject::estimates(const std::string& evaluation, const std::string& classifier,
                                         Features features) const {
  return read_each(*this, evaluation, classifier,
                   [&](const EvaluationResult& result) { return result.estimate(features, classifier); });
}

Numbers Subject::validation(const std::string& evaluation, const std::string& classifier) const {
  return read_each(*this, evaluation, classifier, [&](const EvaluationResult& result) -> double {
    const Scores& own = result.trained.at(classifier);
    if (result.is_by_folds() && !result.has_validation_set()) {
      return own.metrics[result.metric];
    }
    return own.selection.contains("validation") ? own.selection.at("validation") : NAN;
  });
}

std::vector<const EvaluationResult*> all_evaluations(const std::vector<Subject>& subjects) {
  std::vector<const EvaluationResult*> firsts;
  for (const Subject& subject : subjects) {
    for (const EvaluationResult& evaluation : subject.evaluations()) {
      if (std::ranges::count(firsts, evaluation.name, &EvaluationResult::name) == 0) {
        firsts.push_back(&evaluation);
      }
    }
  }
  return firsts;
}

PredictorKind shared_predictor(const std::vector<Subject>& subjects, const EvaluationResult& evaluation) {
  const std::vector<PredictorKind> predictors = evaluation.predictors();
  const auto shared = std::ranges::find_if(predictors, [&](const PredictorKind& predictor) {
    return std::ranges::all_of(subjects, [&](const Subject& subject) {
      const EvaluationResult* own = subject.find(evaluation.name);
      return own == nullptr || own->trained.contains(predictor.name);
    });
  });
  // Evaluations of different kinds may share nothing but their name.
  return shared != predictors.end() ? *shared : predictors[0];
}

TextTable comparison_table(const std::vector<Subject>& subjects, const EvaluationResult& evaluation) {
  std::vector<PredictorKind> predictors;
  for (const Subject& subject : subjects) {
    if (const EvaluationResult* own = subject.find(evaluation.name);
        own != nullptr && own->trained.size() > predictors.size()) {
      predictors = own->predictors();
    }
  }
  const PredictorKind leading = shared_predictor(subjects, evaluation);
  TextTable rows{{evaluation.name + ": " + evaluation.metric_title(), "runs", "steps"}};
  for (const PredictorKind& predictor : predictors) {
    rows[0].emplace_back(predictor.title);
  }
  rows[0].push_back("untrained " + std::string(leading.title));
  const bool shows_validation =
      evaluation.has_validation_set() || (subjects[0].is_setting && !evaluation.is_by_folds());
  if (shows_validation) {
    rows[0].push_back(std::string(leading.title) +
                      (evaluation.has_validation_set() ? " on validate" : " in the fit set"));
  }
  for (const Subject& subject : subjects) {
    const std::string diverged =
        subject.diverged > 0 ? fmt::format(" (and {} diverged)", subject.diverged) : "";
    std::vector<std::string> row{subject.name, std::to_string(subject.runs.size()) + diverged,
                                 subject.steps() > 0 ? std::to_string(subject.steps()) : "-"};
    for (const PredictorKind& predictor : predictors) {
      row.push_back(format_mean(subject.scores(evaluation.name, predictor.name, evaluation.metric)));
    }
    row.push_back(
        format_mean(subject.scores(evaluation.name, leading.name, evaluation.metric, Features::untrained)));
    if (shows_validation) {
      row.push_back(format_mean(subject.validation(evaluation.name, leading.name)));
    }
    rows.push_back(row);
  }
  return rows;
}

}  // namespace sidelight
