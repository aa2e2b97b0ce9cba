#include "report/page/curves.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/monitor.hpp"
#include "report/page/charts.hpp"
#include "train/step_graph.hpp"

namespace sidelight {
namespace {

/// No plugin can log a name with a space.
constexpr const char* method_loss_metric = "method loss";

/// The log has the loss, the method's terms, and then those of the regularizers. Adds nothing
/// unless each regularizer has named a term after itself, since only that tells where they begin.
void add_method_loss(RunLog& log) {
  for (StepMetrics& step : log.steps) {
    NamedNumbers& values = step.values;
    if (values.empty() || !std::ranges::all_of(log.regularizers, [&](const std::string& name) {
          return step.find(name).has_value();
        })) {
      continue;
    }
    const auto own_terms = std::span(values).subspan(1);
    const auto end =
        std::ranges::find_first_of(own_terms, log.regularizers, {}, &NamedNumbers::value_type::first);
    const double loss = log.regularizers.empty()
                            ? values[0].second
                            : std::accumulate(own_terms.begin(), end, 0.0,
                                              [](double sum, const auto& term) { return sum + term.second; });
    values.emplace_back(method_loss_metric, loss);
  }
}

/// Means over equal stretches, so that a page stays small however long the run.
std::vector<Spot> thinned(const std::vector<Spot>& points) {
  const size_t count = std::min<size_t>(points.size(), 200);
  std::vector<Spot> means(count);
  for (size_t index = 0; index < count; ++index) {
    const size_t first = index * points.size() / count;
    const size_t stop = (index + 1) * points.size() / count;
    for (size_t at = first; at < stop; ++at) {
      means[index].x += points[at].x / static_cast<double>(stop - first);
      means[index].y += points[at].y / static_cast<double>(stop - first);
    }
  }
  return means;
}

std::vector<Spot> points_of(const RunLog& log, const std::string& metric) {
  std::vector<Spot> points;
  for (const StepMetrics& step : log.steps) {
    if (const double value = step.find(metric).value_or(NAN); std::isfinite(value)) {
      points.push_back({static_cast<double>(step.step), value});
    }
  }
  return thinned(points);
}

/// The loss, then what the monitor saw, and then the rest in the order of the log.
std::vector<std::string> metric_names(const std::vector<RunLog>& logs) {
  std::vector<std::string> names{
      method_loss_metric, "loss", knn_metric, rankme_metric, feature_spread_metric, embedding_spread_metric};
  for (const RunLog& log : logs) {
    for (const StepMetrics& step : log.steps) {
      for (const auto& [name, value] : step.values) {
        if (std::ranges::count(names, name) == 0) {
          names.push_back(name);
        }
      }
    }
  }
  std::vector<std::string> drawn = names;
  for (const std::string& name : names) {
    std::erase(drawn, name + ceiling_suffix);
  }
  return drawn;
}

const char* note_on(const std::string& metric) {
  const std::map<std::string, const char*> notes{
      {method_loss_metric,
       "The method's own loss, without any regularizer. It should fall, and then level off."},
      {knn_metric, "The first evaluation's metric, by kNN on a sample of its sets."},
      {rankme_metric, "How many directions the features use. Near 1 is a collapse."},
      {feature_spread_metric, "How far the features of different images lie apart, from 0 to 1."},
      {embedding_spread_metric, "The same for the method's embedding of each batch."}};
  return notes.contains(metric) ? notes.at(metric) : "";
}

}  // namespace

Curves plot_curves(std::vector<RunLog> logs) {
  if (std::ranges::any_of(logs, [](const RunLog& log) { return !log.regularizers.empty(); })) {
    std::ranges::for_each(logs, add_method_loss);
  }
  Curves curves;
  for (const std::string& metric : metric_names(logs)) {
    std::vector<Series> series;
    std::vector<Spot> ceiling;
    for (const RunLog& log : logs) {
      if (std::vector<Spot> points = points_of(log, metric); !points.empty()) {
        series.push_back({logs.size() > 1 ? log.name : metric, std::move(points), log.colour});
        ceiling = ceiling.empty() ? points_of(log, metric + ceiling_suffix) : ceiling;
      }
    }
    if (series.empty()) {
      continue;
    }
    const bool is_of_one = logs.size() > 1 && series.size() == 1;
    const std::string title = is_of_one ? metric + " (" + series[0].name + ")" : metric;
    if (!ceiling.empty()) {
      series.push_back({"ceiling", ceiling, muted_colour, /*is_dashed=*/true});
    }
    const bool is_leading = curves.leading.empty() || metric == knn_metric || !ceiling.empty();
    Plot& plot = (is_leading ? curves.leading : curves.others)
                     .emplace_back(line_chart(title, {"step", metric}, series));
    plot.name = "curve-" + metric;
    plot.note = ceiling.empty()
                    ? note_on(metric)
                    : "It cannot pass its ceiling. If it stays near 0, its regularizer has hardly acted.";
  }
  return curves;
}

}  // namespace sidelight
