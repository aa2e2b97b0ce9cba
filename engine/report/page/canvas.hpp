// Drawing in SVG, on a page of one width.
#pragma once

#include <string>
#include <vector>

namespace sidelight {

/// Ten colours that differ for most eyes, and then the same again.
const char* series_colour(size_t index);

constexpr const char* muted_colour = "#8a94a3";

struct Spot {
  double x;
  double y;
};

struct TextStyle {
  /// "start", "middle" or "end".
  const char* anchor = "start";
  size_t most_characters = 60;
  /// Degrees, clockwise.
  double angle = 0;
  const char* colour = "#39424e";
};

struct LegendEntry {
  std::string name;
  const char* colour;
};

class Canvas {
 public:
  static constexpr double width = 400;
  static constexpr const char* svg_start = R"(<svg xmlns="http://www.w3.org/2000/svg" class="sidelight")";
  /// About the mean of the font's, for deciding what fits.
  static constexpr double character_width = 6.6;

  /// Markup that the caller has made safe.
  void add(const std::string& markup) { body_ += markup + "\n"; }

  /// These escape their texts. A text that is cut short shows whole on hovering.
  void text(Spot at, const std::string& text, const TextStyle& style = {});
  void box(Spot corner, Spot size, const std::string& colour, const std::string& hint = "");
  void line(Spot from, Spot to, const char* colour);

  /// Fills rows from `top` down, and returns where they end.
  double legend(double top, const std::vector<LegendEntry>& entries);

  /// A whole SVG document, which also serves inside HTML.
  std::string finish(double height, const std::string& title) const;

 private:
  std::string body_;
};

/// Maps values to places along one side of a chart.
class Scale {
 public:
  /// Widens the range to round numbers.
  Scale(double low, double high, double from, double to);

  double operator()(double value) const { return from_ + (to_ - from_) * (value - low_) / (high_ - low_); }
  std::vector<double> ticks() const;
  std::string label(double tick) const;

 private:
  double step_;
  double low_;
  double high_;
  double from_;
  double to_;
};

}  // namespace sidelight
