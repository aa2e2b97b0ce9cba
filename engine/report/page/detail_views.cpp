#include "report/page/detail_views.hpp"

#include <fmt/format.h>

#include <cmath>

#include "report/page/charts.hpp"

namespace sidelight {
namespace {

/// Leaves out the rows that lack either number.
std::vector<Spot> points_of(const Detail& detail, const char* x, const char* y) {
  std::vector<Spot> points;
  for (size_t row = 0; row < detail.rows.size(); ++row) {
    if (const Spot point{detail.number(row, x), detail.number(row, y)}; std::isfinite(point.x + point.y)) {
      points.push_back(point);
    }
  }
  return points;
}

void add_learning_curve(const EvaluationResult& evaluation, const Detail& curves, std::vector<Plot>& plots) {
  std::vector<Series> series{
      {"with the lens", points_of(curves, "labels_a_class", "lens"), series_colour(0)},
      {"without the lens", points_of(curves, "labels_a_class", "plain"), muted_colour}};
  std::erase_if(series, [](const Series& one) { return one.points.empty(); });
  if (!series.empty()) {
    Plot& plot = plots.emplace_back(line_chart(evaluation.name + ": how many labels it takes",
                                               {"labels a class", evaluation.metric_title()}, series));
    plot.name = evaluation.name + "-learning-curve";
    plot.note =
        "Each point is the mean of three draws of the labels. If the curve still rises, more labels will "
        "help.";
  }
}

void add_calibration(const EvaluationResult& evaluation, const Detail& bins, std::vector<Plot>& plots) {
  double gap = 0;
  for (size_t row = 0; row < bins.rows.size(); ++row) {
    gap +=
        bins.number(row, "images") * std::abs(bins.number(row, "probability") - bins.number(row, "accuracy"));
  }
  const std::vector<Spot> points = points_of(bins, "probability", "accuracy");
  if (!points.empty()) {
    Plot& plot = plots.emplace_back(line_chart(
        evaluation.name + ": calibration", {"probability of the predicted class", "share that is right"},
        {{"measured", points, series_colour(0)},
         {"ideal", {{0, 0}, {1, 1}}, muted_colour, /*is_dashed=*/true}}));
    plot.name = evaluation.name + "-calibration";
    plot.note = fmt::format(
        "On average a probability is {:.1f} points from the share that is right. Below the line it is too "
        "sure.",
        100 * gap / static_cast<double>(evaluation.images));
  }
}

TextTable as_text(const Detail& detail) {
  TextTable rows{detail.columns};
  for (const std::vector<Cell>& cells : detail.rows) {
    std::vector<std::string>& row = rows.emplace_back();
    for (size_t column = 0; column < cells.size(); ++column) {
      const double* number = std::get_if<double>(&cells[column]);
      const std::string& name = detail.columns[column];
      row.push_back(number == nullptr                         ? std::get<std::string>(cells[column])
                    : name == "images" || name == "threshold" ? fmt::format("{:.7g}", *number)
                                                              : format_percent(*number));
    }
  }
  return rows;
}

}  // namespace

std::vector<Plot> plot_details(const EvaluationResult& evaluation) {
  std::vector<Plot> plots;
  for (const auto& [name, add] :
       {std::pair{"learning_curve", &add_learning_curve}, {"calibration", &add_calibration}}) {
    if (evaluation.details.contains(name)) {
      add(evaluation, evaluation.details.at(name), plots);
    }
  }
  return plots;
}

std::vector<DetailTable> detail_tables(const EvaluationResult& evaluation) {
  constexpr std::array<std::array<const char*, 3>, 4> known{
      {{"by_value", "By site or other column",
        "The worst comes first. `low` and `high` are the 95% interval."},
       {"doubtful_labels", "Labels most likely to be wrong",
        "A classifier that never saw these images gives their labels the lowest probabilities."},
       {"thresholds", "Thresholds",
        "Flag an image if its probability of the class reaches the threshold. The sensitivity and "
        "specificity are of thresholds that were chosen on other groups."},
       {"groups", "Each group's prediction",
        "From the mean of its images' probabilities. A group of several classes has no label."}}};
  std::vector<DetailTable> tables;
  for (const auto& [name, title, note] : known) {
    if (evaluation.details.contains(name)) {
      tables.push_back({title, note, as_text(evaluation.details.at(name))});
    }
  }
  return tables;
}

}  // namespace sidelight
