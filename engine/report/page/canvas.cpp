#include "report/page/canvas.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "report/page/markup.hpp"

namespace sidelight {
namespace {

std::string hint_markup(const std::string& hint) {
  return hint.empty() ? "" : "<title>" + escape(hint) + "</title>";
}

/// 1, 2 or 5 times a power of ten, such that about four of them span the range.
double round_step(double low, double high) {
  // Rounding must not turn a constant into a zigzag.
  const double size = std::max(std::abs(low), std::abs(high));
  const double span = high - low > 1e-6 * size ? high - low : std::max(size, 1e-3) / 2;
  const double power = std::pow(10, std::floor(std::log10(span / 5)));
  for (const double factor : {1, 2, 5}) {
    if (span <= 5.001 * factor * power) {
      return factor * power;
    }
  }
  return 10 * power;
}

}  // namespace

const char* series_colour(size_t index) {
  constexpr std::array colours{"#1f66c1", "#e07b00", "#12936a", "#c8372d", "#8a5cc7",
                               "#8c5a3c", "#d957a8", "#4a5560", "#9a9a12", "#12a5c4"};
  return colours[index % colours.size()];
}

void Canvas::text(Spot at, const std::string& text, const TextStyle& style) {
  const std::string shown = shortened(text, style.most_characters);
  const std::string turn = style.angle == 0 ? "" : fmt::format(" rotate({})", style.angle);
  add(fmt::format(
      R"svg(<text transform="translate({:.1f} {:.1f}){}" text-anchor="{}" fill="{}">{}{}</text>)svg", at.x,
      at.y, turn, style.anchor, style.colour, escape(shown), hint_markup(shown == text ? "" : text)));
}

void Canvas::box(Spot corner, Spot size, const std::string& colour, const std::string& hint) {
  add(fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}">{}</rect>)",
                  corner.x, corner.y, size.x, size.y, colour, hint_markup(hint)));
}

void Canvas::line(Spot from, Spot to, const char* colour) {
  add(fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}"/>)", from.x, from.y, to.x, to.y,
                  colour));
}

double Canvas::legend(double top, const std::vector<LegendEntry>& entries) {
  constexpr double left = 8;
  constexpr double row_height = 17;
  constexpr size_t most_characters = 52;
  Spot next{left, top};
  for (const auto& [name, colour] : entries) {
    const double room = 26 + character_width * text_width(shortened(name, most_characters));
    if (next.x > left && next.x + room > width) {
      next = {left, next.y + row_height};
    }
    box({next.x, next.y + 3}, {10, 10}, colour);
    text({next.x + 14, next.y + 12}, name, {.most_characters = most_characters});
    next.x += room;
  }
  return entries.empty() ? top : next.y + row_height;
}

std::string Canvas::finish(double height, const std::string& title) const {
  return fmt::format(R"({4} viewBox="0 0 {0} {1:.0f}" role="img" aria-label="{2}" )"
                     R"(font-family="system-ui, sans-serif" font-size="11.5">)"
                     "\n<rect width=\"{0}\" height=\"{1:.0f}\" fill=\"#fff\"/>\n{3}</svg>\n",
                     width, height, escape(title), body_, svg_start);
}

Scale::Scale(double low, double high, double from, double to)
    : step_(round_step(low, high)),
      low_(step_ * std::floor(low / step_ + 1e-6)),
      high_(step_ * std::ceil(high / step_ - 1e-6)),
      from_(from),
      to_(to) {
  if (high_ <= low_) {
    high_ = low_ + step_;
    low_ -= step_;
  }
}

std::vector<double> Scale::ticks() const {
  std::vector<double> values;
  for (int64_t index = std::llround(low_ / step_); index <= std::llround(high_ / step_); ++index) {
    values.push_back(step_ * static_cast<double>(index));
  }
  return values;
}

std::string Scale::label(double tick) const {
  if (step_ < 1e-5 || std::abs(tick) >= 1e6) {
    return fmt::format("{:.3g}", tick);
  }
  return fmt::format("{:.{}f}", tick, std::max(0, static_cast<int>(-std::floor(std::log10(step_) + 1e-9))));
}

}  // namespace sidelight
