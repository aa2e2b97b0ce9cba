#include "report/page/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "report/page/markup.hpp"

namespace sidelight {
namespace {

constexpr const char* grid_colour = "#e3e7ec";
constexpr size_t most_legend_entries = 20;

struct Extent {
  Spot low{HUGE_VAL, HUGE_VAL};
  Spot high{-HUGE_VAL, -HUGE_VAL};

  void add(Spot point) {
    low = {std::min(low.x, point.x), std::min(low.y, point.y)};
    high = {std::max(high.x, point.x), std::max(high.y, point.y)};
  }
};

void draw_series(Canvas& canvas, const Series& series, const Scale& across, const Scale& up) {
  constexpr size_t most_marked_points = 25;
  std::string points;
  for (const Spot point : series.points) {
    points += fmt::format("{:.1f},{:.1f} ", across(point.x), up(point.y));
    if (series.points.size() <= most_marked_points && !series.is_dashed) {
      canvas.add(fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.2" fill="{}"/>)", across(point.x),
                             up(point.y), series.colour));
    }
  }
  canvas.add(fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.6"{}/>)", points,
                         series.colour, series.is_dashed ? R"( stroke-dasharray="5 4")" : ""));
}

std::string shade(double share) {
  const auto channel = [&](double darkest) { return std::lround(std::lerp(246.0, darkest, share)); };
  return fmt::format("#{:02x}{:02x}{:02x}", channel(20), channel(84), channel(170));
}

}  // namespace

Plot line_chart(const std::string& title, const AxisTitles& axes, const std::vector<Series>& series) {
  constexpr double left = 54;
  constexpr double right = Canvas::width - 20;
  constexpr double top = 10;
  constexpr double bottom = 190;
  Plot plot{.title = title, .data = {{"series", axes.x, axes.y}}};
  Extent extent;
  std::vector<LegendEntry> legend;
  for (const Series& one : series) {
    for (const Spot point : one.points) {
      extent.add(point);
      plot.data.push_back({one.name, point.x, point.y});
    }
    if (series.size() > 1) {
      legend.push_back({one.name, one.colour});
    }
  }
  const Scale across(extent.low.x, extent.high.x, left, right);
  const Scale up(extent.low.y, extent.high.y, bottom, top);
  Canvas canvas;
  for (const double tick : up.ticks()) {
    canvas.line({left, up(tick)}, {right, up(tick)}, grid_colour);
    canvas.text({left - 6, up(tick) + 4}, up.label(tick), {.anchor = "end"});
  }
  for (const double tick : across.ticks()) {
    canvas.line({across(tick), bottom}, {across(tick), bottom + 4}, muted_colour);
    canvas.text({across(tick), bottom + 17}, across.label(tick), {.anchor = "middle"});
  }
  canvas.text({(left + right) / 2, bottom + 33}, axes.x, {.anchor = "middle"});
  if (!title.starts_with(axes.y)) {
    canvas.text({14, (top + bottom) / 2}, axes.y, {.anchor = "middle", .angle = -90});
  }
  for (const Series& one : series) {
    draw_series(canvas, one, across, up);
  }
  plot.svg = canvas.finish(canvas.legend(bottom + 40, legend), title);
  return plot;
}

Plot dot_chart(const std::string& title, const std::vector<Dot>& dots, const std::string& muted_kind) {
  constexpr double margin = 10;
  constexpr double height = 320;
  Plot plot{.title = title, .data = {{"image", "label", "x", "y"}}};
  Extent extent;
  std::map<std::string, const char*> colours;
  for (const Dot& dot : dots) {
    extent.add(dot.at);
    colours[dot.kind] = "#b9c0ca";
    plot.data.push_back({dot.name, dot.kind, dot.at.x, dot.at.y});
  }
  std::vector<LegendEntry> legend;
  size_t coloured = 0;
  for (auto& [kind, colour] : colours) {
    colour = kind == muted_kind ? colour : series_colour(coloured++);
    legend.push_back({kind, colour});
  }
  const auto place = [&](double value, double low, double high, double room) {
    return margin + (room - 2 * margin) * (high > low ? (value - low) / (high - low) : 0.5);
  };
  Canvas canvas;
  for (const Dot& dot : dots) {
    canvas.add(fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}" fill-opacity=".8"><title>{}</title></circle>)",
        place(dot.at.x, extent.low.x, extent.high.x, Canvas::width),
        place(dot.at.y, extent.low.y, extent.high.y, height), colours.at(dot.kind),
        escape(dot.name + ": " + dot.kind)));
  }
  legend.resize(legend.size() > most_legend_entries ? 0 : legend.size());
  plot.svg = canvas.finish(canvas.legend(height, legend), title);
  return plot;
}

Plot bar_chart(const std::string& title, const std::vector<Bar>& bars) {
  constexpr double left = 8;
  constexpr double right = Canvas::width - 50;
  constexpr double row_height = 36;
  Plot plot{.title = title, .data = {{"run", "value", "low", "high"}}};
  double largest = 0.01;
  for (const Bar& bar : bars) {
    largest = std::fmax(largest, std::fmax(bar.value, bar.high));
  }
  const auto across = [&](double value) { return left + (right - left) * std::max(value, 0.0) / largest; };
  Canvas canvas;
  double top = 0;
  for (const Bar& bar : bars) {
    plot.data.push_back({bar.name, bar.value, bar.low, bar.high});
    canvas.text({left, top + 13}, bar.name, {.most_characters = 56});
    if (!std::isnan(bar.value)) {
      canvas.box({left, top + 18}, {across(bar.value) - left, 14}, bar.colour);
      canvas.text({across(std::fmax(bar.value, bar.high)) + 6, top + 29}, format_percent(bar.value));
    }
    if (!std::isnan(bar.low)) {
      canvas.add(fmt::format(R"(<path d="M{0:.1f} {1}v8m0 -4H{2:.1f}m0 -4v8" stroke="#111" fill="none"/>)",
                             across(bar.low), top + 21, across(bar.high)));
    }
    top += row_height;
  }
  plot.svg = canvas.finish(top + 4, title);
  return plot;
}

Plot confusion_chart(const std::string& title, const std::vector<std::string>& classes,
                     const Confusion& counts) {
  constexpr size_t most_characters = 14;
  double longest = 0;
  for (const std::string& name : classes) {
    longest = std::max(longest, text_width(shortened(name, most_characters)));
  }
  const double label_room = 8 + Canvas::character_width * longest;
  const double left = 20 + label_room;
  const auto count = static_cast<double>(classes.size());
  const double cell = std::min((Canvas::width - left - 8) / count, 64.0);
  const double bottom = 4 + cell * count;
  const bool is_named = cell >= 11;

  Plot plot{.title = title, .data = {{"label", "prediction", "images"}}};
  Canvas canvas;
  for (size_t row = 0; row < classes.size(); ++row) {
    const double along = cell * static_cast<double>(row);
    const auto images =
        static_cast<double>(std::max<int64_t>(std::reduce(counts[row].begin(), counts[row].end()), 1));
    for (size_t column = 0; column < classes.size(); ++column) {
      const auto number = static_cast<double>(counts[row][column]);
      const Spot corner{left + cell * static_cast<double>(column), 4 + along};
      const std::string digits = std::to_string(counts[row][column]);
      plot.data.push_back({classes[row], classes[column], number});
      if (number > 0 || is_named) {
        canvas.box(corner, {cell, cell}, shade(number / images),
                   fmt::format("{} taken for {}: {}", classes[row], classes[column], digits));
      }
      if (number > 0 && Canvas::character_width * static_cast<double>(digits.size()) + 4 < cell) {
        canvas.text({corner.x + cell / 2, corner.y + cell / 2 + 4}, digits,
                    {.anchor = "middle", .colour = number / images > 0.55 ? "#fff" : "#1c2430"});
      }
    }
    if (is_named) {
      canvas.text({left - 5, 8 + along + cell / 2}, classes[row], {"end", most_characters});
      canvas.text({left + along + cell / 2 + 4, bottom + 5}, classes[row], {"end", most_characters, -90});
    }
  }
  canvas.text({12, bottom / 2}, "label", {.anchor = "middle", .angle = -90});
  canvas.text({left + cell * count / 2, bottom + label_room + 12}, "prediction", {.anchor = "middle"});
  plot.svg = canvas.finish(bottom + label_room + 18, title);
  return plot;
}

}  // namespace sidelight
