#include "report/html_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "train/metrics_log.hpp"

namespace sidelight {
namespace {

constexpr std::string_view style = R"(
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
h1 { overflow-wrap: anywhere }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .3rem .8rem; text-align: right; border-bottom: 1px solid #d5dae1 }
th:first-child, td:first-child { text-align: left }
.curves { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: 1rem }
figure { margin: 0 }
svg text { font-size: 11px; fill: #5a6472 }
pre { background: #f4f6f8; padding: 1rem; overflow-x: auto }
)";

std::string escape(std::string_view text) {
  const std::map<char, std::string> entities{{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}};
  std::string escaped;
  for (const char character : text) {
    escaped += entities.contains(character) ? entities.at(character) : std::string(1, character);
  }
  return escaped;
}

std::string render_table(const std::vector<std::vector<std::string>>& rows) {
  std::string html = "<table>\n";
  for (size_t index = 0; index < rows.size(); ++index) {
    html += "<tr>";
    for (const std::string& cell : rows[index]) {
      html += fmt::format("<{0}>{1}</{0}>", index == 0 ? "th" : "td", escape(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

/// Means over equal stretches, so that a page stays small however long the run.
Numbers thinned(const Numbers& values) {
  const size_t points = std::min<size_t>(values.size(), 200);
  Numbers means(points);
  for (size_t point = 0; point < points; ++point) {
    const size_t first = point * values.size() / points;
    const size_t stop = (point + 1) * values.size() / points;
    for (size_t at = first; at < stop; ++at) {
      means[point] += values[at];
    }
    means[point] /= static_cast<double>(stop - first);
  }
  return means;
}

std::string render_curve(const std::string& name, const Numbers& values) {
  constexpr double left = 60;
  constexpr double width = 235;
  constexpr double top = 8;
  constexpr double height = 120;
  const Numbers means = thinned(values);
  const auto [low, high] = std::ranges::minmax(means);
  // Rounding in the means must not turn a constant into a zigzag.
  const bool is_flat = high - low <= 1e-9 * std::abs(high);

  std::string points;
  for (size_t point = 0; point < means.size(); ++point) {
    const double along =
        static_cast<double>(point) / static_cast<double>(std::max<size_t>(means.size() - 1, 1));
    const double up = is_flat ? 0.5 : (means[point] - low) / (high - low);
    points += fmt::format("{:.1f},{:.1f} ", left + width * along, top + height * (1 - up));
  }
  return fmt::format(R"(<figure><figcaption>{0}</figcaption>
<svg viewBox="0 0 300 150" role="img" aria-label="{0} by step">
<path d="M60 8V128H295" fill="none" stroke="#aab2bd"/>
<polyline points="{1}" fill="none" stroke="#1f66c1" stroke-width="1.5"/>
<text x="55" y="14" text-anchor="end">{2:.3g}</text><text x="55" y="128" text-anchor="end">{3:.3g}</text>
<text x="60" y="143">0</text><text x="295" y="143" text-anchor="end">{4} steps</text>
</svg></figure>
)",
                     escape(name), points, high, low, values.size());
}

std::string render_curves(const std::vector<StepMetrics>& steps) {
  std::vector<std::string> names;
  std::map<std::string, Numbers> series;
  for (const StepMetrics& step : steps) {
    for (const auto& [name, value] : step.values) {
      if (!std::isfinite(value)) {
        continue;
      }
      if (!series.contains(name)) {
        names.push_back(name);
      }
      series[name].push_back(value);
    }
  }
  std::string html;
  for (const std::string& name : names) {
    html += render_curve(name, series.at(name));
  }
  return html;
}

}  // namespace

void write_html_report(const RunFolder& run, const Results& results) {
  const std::string accuracies =
      results.evaluations.empty() ? "<p>The manifest has no [eval.NAME] table, so nothing was scored.</p>\n"
                                  : render_table(accuracy_table(results)) +
                                        "<p>“Untrained” is the same encoder at its starting weights.</p>\n";
  write_file_atomically(run.report(),
                        fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sidelight: {name}</title>
<style>{style}</style>
<h1>{name}</h1>
<h2>Accuracy</h2>
{accuracies}<h2>Training</h2>
<p>{rate:.0f} images a second.</p>
<div class="curves">
{curves}</div>
<h2>Manifest</h2>
<pre>{manifest}</pre>
</html>
)",
                                    fmt::arg("name", escape(fs::canonical(run.folder).filename().string())),
                                    fmt::arg("style", style), fmt::arg("accuracies", accuracies),
                                    fmt::arg("rate", results.images_per_s),
                                    fmt::arg("curves", render_curves(read_metrics(run.metrics()))),
                                    fmt::arg("manifest", escape(read_file(run.manifest())))));
}

}  // namespace sidelight
