#include "report/page/subject.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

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

double Subject::published_score(const std::string& evaluation, const std::string& classifier) const {
  const auto found = published.find(key_in(evaluation, classifier));
  return found != published.end() ? found->second : NAN;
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

namespace {

bool has_published(const std::vector<Subject>& subjects, const std::string& evaluation,
                   const std::string& score) {
  return std::ranges::any_of(subjects, [&](const Subject& subject) {
    return !std::isnan(subject.published_score(evaluation, score));
  });
}

}  // namespace

TextTable comparison_table(const std::vector<Subject>& subjects, const EvaluationResult& evaluation) {
  std::vector<PredictorKind> predictors;
  for (const Subject& subject : subjects) {
    if (const EvaluationResult* own = subject.find(evaluation.name);
        own != nullptr && own->trained.size() > predictors.size()) {
      predictors = own->predictors();
    }
  }
  const PredictorKind leading = shared_predictor(subjects, evaluation);
  const bool shows_validation =
      evaluation.has_validation_set() || (subjects[0].is_setting && !evaluation.is_by_folds());

  TextTable rows(1 + subjects.size());
  const auto add_column = [&](const std::string& title,
                              const std::function<std::string(const Subject&)>& cell) {
    rows[0].push_back(title);
    for (size_t index = 0; index < subjects.size(); ++index) {
      rows[1 + index].push_back(cell(subjects[index]));
    }
  };
  const auto add_published = [&](const std::string& score) {
    if (has_published(subjects, evaluation.name, score)) {
      add_column("published", [&](const Subject& one) {
        return format_percent(one.published_score(evaluation.name, score));
      });
    }
  };
  add_column(evaluation.name + ": " + evaluation.metric_title(), &Subject::name);
  add_column("runs", [](const Subject& one) {
    return std::to_string(one.runs.size()) +
           (one.diverged > 0 ? fmt::format(" (and {} diverged)", one.diverged) : "");
  });
  add_column("steps", [](const Subject& one) { return one.steps() > 0 ? std::to_string(one.steps()) : "-"; });
  for (const PredictorKind& predictor : predictors) {
    add_column(predictor.title, [&](const Subject& one) {
      return format_mean(one.scores(evaluation.name, predictor.name, evaluation.metric));
    });
    add_published(predictor.name);
  }
  if (std::ranges::any_of(subjects, &Subject::was_trained)) {
    add_column("untrained " + std::string(leading.title), [&](const Subject& one) {
      return format_mean(one.scores(evaluation.name, leading.name, evaluation.metric, Features::untrained));
    });
  }
  if (shows_validation) {
    add_column(
        std::string(leading.title) + (evaluation.has_validation_set() ? " on validate" : " in the fit set"),
        [&](const Subject& one) { return format_mean(one.validation(evaluation.name, leading.name)); });
    add_published("validation");
  }
  return rows;
}

}  // namespace sidelight
