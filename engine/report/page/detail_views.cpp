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

std::optional<DetailTable> detail_table(const EvaluationResult& evaluation, const std::string& name) {
  constexpr std::array<std::array<const char*, 3>, 3> known{
      {{"doubtful_labels", "Labels most likely to be wrong",
        "A classifier that never saw these images gives their labels the lowest probabilities."},
       {"thresholds", "Thresholds",
        "Flag an image if its probability of the class reaches the threshold. The sensitivity and "
        "specificity are of thresholds that were chosen on other groups."},
       {"groups", "Each group's prediction",
        "From the mean of its images' probabilities. A group of several classes has no label."}}};
  for (const auto& [own_name, title, note] : known) {
    if (own_name == name && evaluation.details.contains(name)) {
      return DetailTable{title, note, as_text(evaluation.details.at(name))};
    }
  }
  return std::nullopt;
}

TextTable subgroup_table(const EvaluationResult& evaluation) {
  const Detail& by = evaluation.details.at("by_value");
  TextTable rows{{evaluation.name + ": " + by.text(0, "column"), "images", evaluation.metric_title()}};
  for (size_t row = 0; row < by.rows.size(); ++row) {
    const double low = by.number(row, "low");
    rows.push_back(
        {by.text(row, "value"), fmt::format("{}", by.number(row, "images")),
         format_percent(by.number(row, "score")) +
             (std::isnan(low) ? ""
                              : fmt::format("\n{:.1f} to {:.1f}", 100 * low, 100 * by.number(row, "high")))});
  }
  return rows;
}

Plot plot_subgroups(const EvaluationResult& evaluation) {
  constexpr size_t most_bars = 12;
  const Detail& by = evaluation.details.at("by_value");
  std::vector<Bar> bars;
  for (size_t row = 0; row < std::min(by.rows.size(), most_bars); ++row) {
    bars.push_back({by.text(row, "value"), by.number(row, "score"), by.number(row, "low"),
                    by.number(row, "high"), series_colour(0)});
  }
  Plot plot = bar_chart(
      fmt::format("{}: {} by {}", evaluation.name, evaluation.metric_title(), by.text(0, "column")), bars);
  plot.name = evaluation.name + "-subgroups";
  plot.note = fmt::format("The worst {}come first. Whiskers are 95% intervals.",
                          by.rows.size() > most_bars ? "twelve " : "");
  return plot;
}

}  // namespace sidelight
