#include "report/text_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/encoding.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

/// In characters, as it is printed.
size_t width_of(const std::string& text) {
  return split_characters(printable(text)).size();
}

/// Such as "l2 = 100".
std::string choices_in_words(const Selection& selection) {
  std::vector<std::string> choices;
  for (const auto& [key, value] : selection) {
    if (key != "validation") {
      choices.push_back(fmt::format("{} = {:g}", key, value));
    }
  }
  return choices.empty() ? "-" : join(choices);
}

}  // namespace

std::string format_percent(double fraction) {
  return std::isnan(fraction) ? "-" : fmt::format("{:.1f}%", 100 * fraction);
}

std::string format_mean(const Numbers& fractions) {
  const MeanAndDeviation spread(fractions);
  return format_percent(spread.mean) +
         (std::isnan(spread.deviation) ? "" : fmt::format(" ± {:.1f}", 100 * spread.deviation));
}

std::string format_interval(const Scores& scores, const std::string& metric, bool is_error) {
  const auto found = scores.intervals.find(metric);
  if (found == scores.intervals.end() || std::isnan(found->second[0])) {
    return "-";
  }
  if (is_error) {
    return fmt::format("{:.3g} to {:.3g}", found->second[0], found->second[1]);
  }
  return fmt::format("{:.1f} to {:.1f}", 100 * found->second[0], 100 * found->second[1]);
}

TextTable score_table(const Results& results) {
  TextTable rows{{"evaluation", "metric", "classifier", "score", "95% interval", "untrained"}};
  const bool has_lens = std::ranges::any_of(results.evaluations, &EvaluationResult::has_lens);
  if (has_lens) {
    rows[0].insert(rows[0].end() - 1, "without the lens");
  }
  for (const EvaluationResult& evaluation : results.evaluations) {
    const std::string& metric = evaluation.metric;
    for (const PredictorKind& predictor : evaluation.predictors()) {
      const Scores& scores = evaluation.trained.at(predictor.name);
      rows.push_back({evaluation.name, evaluation.metric_title(), predictor.title,
                      format_percent(scores.metrics[metric]), format_interval(scores, metric),
                      format_percent(evaluation.untrained.at(predictor.name).metrics[metric])});
      if (has_lens) {
        rows.back().insert(
            rows.back().end() - 1,
            format_percent(evaluation.scores_of(Features::plain).at(predictor.name).metrics[metric]));
      }
      rows.back().push_back(choices_in_words(scores.selection));
      for (const MetricField& field : evaluation.kind->metrics) {
        // A classifier's many metrics are left to the report.
        if (field.name != metric && evaluation.classes.empty()) {
          const double value = scores.metrics[field.name];
          rows.push_back({evaluation.name, field.title, predictor.title,
                          field.is_error ? fmt::format("{:.3g}", value) : format_percent(value),
                          format_interval(scores, field.name, field.is_error)});
          rows.back().resize(rows[0].size() + 1, "-");
        }
      }
    }
  }
  rows[0].emplace_back("chosen");
  // Weights that were only scored are their own untrained ones.
  if (results.images_per_s == 0) {
    for (std::vector<std::string>& row : rows) {
      row.erase(row.end() - 2);
    }
  }
  return rows;
}

std::string format_table(const TextTable& rows) {
  std::vector<size_t> widths(rows.at(0).size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row.at(column)));
    }
  }
  std::vector<std::string> lines;
  for (const std::vector<std::string>& row : rows) {
    std::string line = row[0];
    line.append(widths[0] - width_of(row[0]), ' ');
    for (size_t column = 1; column < widths.size(); ++column) {
      line.append(3 + widths[column] - width_of(row[column]), ' ').append(row[column]);
    }
    lines.push_back(line);
  }
  return join(lines, "\n");
}

}  // namespace sidelight
