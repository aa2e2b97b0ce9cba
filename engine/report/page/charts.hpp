// The kinds of chart. Each gives a plot with its data; the caller adds the name and any note.
#pragma once

#include "eval/metrics.hpp"
#include "report/page/canvas.hpp"
#include "report/page/plot.hpp"

namespace sidelight {

struct Series {
  std::string name;
  /// Finite.
  std::vector<Spot> points;
  const char* colour;
  bool is_dashed = false;
};

struct AxisTitles {
  std::string x;
  std::string y;
};

/// There must be a point. A lone series gets no legend.
Plot line_chart(const std::string& title, const AxisTitles& axes, const std::vector<Series>& series);

struct Dot {
  Spot at;
  std::string name;
  std::string kind;
};

/// Without axes. Kinds get colours in sorted order, but for `muted_kind`, which is grey.
Plot dot_chart(const std::string& title, const std::vector<Dot>& dots, const std::string& muted_kind);

struct Bar {
  std::string name;
  /// Fractions. The two ends of the whisker may be NaN.
  double value;
  double low;
  double high;
  const char* colour;
};

Plot bar_chart(const std::string& title, const std::vector<Bar>& bars);

/// Shaded by each cell's share of its row.
Plot confusion_chart(const std::string& title, const std::vector<std::string>& classes,
                     const Confusion& counts);

}  // namespace sidelight
