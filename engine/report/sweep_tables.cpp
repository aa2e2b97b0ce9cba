#include "report/sweep_tables.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"

namespace sidelight {
namespace {

/// A value such as -1 must not get a spreadsheet's guard.
CsvCell number_or_text(const std::string& value) {
  const std::optional<double> number = parse_number(value);
  const bool is_plain = value.find_first_not_of("-+.e0123456789") == std::string::npos;
  return number && is_plain ? CsvCell(*number) : value;
}

/// A classifier's, and then those of any other kind of evaluation in the sweep.
std::vector<std::string> metric_names(const std::vector<Subject>& subjects) {
  std::vector<std::string> names;
  std::ranges::transform(usual_evaluation_kind().metrics, std::back_inserter(names), &MetricField::name);
  for (const EvaluationResult* evaluation : all_evaluations(subjects)) {
    for (const MetricField& field : evaluation->kind->metrics) {
      if (std::ranges::count(names, field.name) == 0) {
        names.emplace_back(field.name);
      }
    }
  }
  return names;
}

void add_metrics(CsvRow& row, const std::vector<std::string>& metrics, const Subject& subject,
                 const std::string& evaluation, const std::string& classifier) {
  for (const Features features : {Features::of_run, Features::untrained}) {
    for (const std::string& metric : metrics) {
      const MeanAndDeviation spread(subject.scores(evaluation, classifier, metric, features));
      row.emplace_back(spread.mean);
      if (features == Features::of_run) {
        row.emplace_back(spread.deviation);
      }
    }
  }
}

}  // namespace

std::vector<CsvRow> sweep_summary(const SweepGrid& grid, const std::vector<Subject>& subjects,
                                  const std::vector<Verdict>& verdicts) {
  const std::vector<std::string> metrics = metric_names(subjects);
  CsvRow header(grid.keys.begin(), grid.keys.end());
  header.insert(header.end(), {"runs", "diverged", "evaluation", "classifier"});
  for (const std::string& metric : metrics) {
    header.insert(header.end(), {metric + "_mean", metric + "_deviation"});
  }
  for (const std::string& metric : metrics) {
    header.emplace_back(metric + "_untrained");
  }
  header.insert(header.end(), {"validation", "verdict", "against", "steps"});
  const bool has_published =
      std::ranges::any_of(subjects, [](const Subject& one) { return !one.published.empty(); });
  if (has_published) {
    header.insert(header.end(), {"published", "published_validation"});
  }

  std::vector<CsvRow> rows{header};
  for (size_t index = 0; index < subjects.size(); ++index) {
    const Subject& subject = subjects[index];
    CsvRow start;
    for (const std::string& value : grid.cells[index].values) {
      start.push_back(number_or_text(value));
    }
    start.insert(start.end(),
                 {static_cast<double>(subject.runs.size()), static_cast<double>(subject.diverged)});
    const size_t earlier_rows = rows.size();
    for (const EvaluationResult& evaluation : subject.evaluations()) {
      for (const PredictorKind& predictor : evaluation.predictors()) {
        const std::string classifier = predictor.name;
        CsvRow& row = rows.emplace_back(start);
        row.insert(row.end(), {evaluation.name, classifier});
        add_metrics(row, metrics, subject, evaluation.name, classifier);
        row.emplace_back(predictor.precedence == 0
                             ? NAN
                             : MeanAndDeviation(subject.validation(evaluation.name, classifier)).mean);
        const auto own = std::ranges::find_if(verdicts, [&](const Verdict& verdict) {
          return verdict.claim.evaluation == evaluation.name && verdict.claim.of == subject.name;
        });
        const bool is_judged =
            own != verdicts.end() && classifier == shared_predictor(subjects, evaluation).name;
        row.insert(row.end(), {is_judged ? own->claim.word() : "", is_judged ? own->claim.against : ""});
        row.emplace_back(subject.steps() > 0 ? static_cast<double>(subject.steps()) : NAN);
        if (has_published) {
          row.insert(row.end(), {subject.published_score(evaluation.name, classifier),
                                 subject.published_score(evaluation.name, "validation")});
        }
      }
    }
    if (rows.size() == earlier_rows) {
      rows.emplace_back(start).resize(header.size(), "");
    }
  }
  return rows;
}

}  // namespace sidelight
