// The parts of a page, and how they look. Each method escapes its texts.
#pragma once

#include <functional>
#include <map>

#include "report/page/plot.hpp"
#include "report/page/verdict.hpp"

namespace sidelight {

constexpr std::string_view page_start = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sidelight: )";

/// A number in large type.
struct KeyFigure {
  std::string title;
  std::string value;
  std::string note;
};

class Document {
 public:
  using Content = std::function<void()>;

  explicit Document(const std::string& title);

  void heading(int level, const std::string& text);
  /// `style` is a class of the page's own, or empty.
  void paragraph(const std::string& text, const char* style = "");
  void aside(const std::string& text) { paragraph(text, "aside"); }
  void listing(const std::string& text);
  void table(const TextTable& rows);
  void verdict(const Verdict& verdict);
  void figures(const std::vector<KeyFigure>& figures);
  void plots(const std::vector<Plot>& plots, const std::string& name_start = "");

  /// Closed until the reader opens it.
  void folded(const std::string& summary, const Content& add);
  /// A table and then a plot, side by side where there is room.
  void beside(const Content& add);

  std::string html() const { return html_ + "</html>\n"; }
  /// By a name that is safe for a file.
  const std::map<std::string, Plot>& all_plots() const { return plots_; }

 private:
  std::string free_name(const std::string& wanted) const;

  std::string html_;
  std::map<std::string, Plot> plots_;
};

}  // namespace sidelight
