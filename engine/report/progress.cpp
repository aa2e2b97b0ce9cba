#include "report/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <indicators/progress_bar.hpp>

#include <algorithm>
#include <cstdio>
#include <iostream>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "eval/monitor.hpp"
#include "report/collapse.hpp"
#include "report/text_tables.hpp"

namespace sidelight {

struct ProgressDisplay::Bar {
  static constexpr size_t ticks = 1000;
  indicators::ProgressBar line{indicators::option::Stream{std::cerr}, indicators::option::MaxProgress{ticks}};
};

ProgressDisplay::ProgressDisplay(RunPosition start, int64_t batch_rows)
    : start_(start),
      batch_rows_(batch_rows),
      // The library takes the terminal's width from standard output.
      bar_(isatty(STDERR_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 ? std::make_unique<Bar>() : nullptr) {}

ProgressDisplay::~ProgressDisplay() {
  if (!is_shown_) {
    show();
  }
  if (bar_ && !status_.empty() && !bar_->line.is_completed()) {
    std::cerr << '\n';
  }
}

void ProgressDisplay::update(const StepMetrics& metrics, const RunPosition& position) {
  const double seconds_a_step =
      (position.seconds - start_.seconds) / static_cast<double>(position.step - start_.step);
  const bool is_first = status_.empty();
  share_done_ = static_cast<double>(position.step) / static_cast<double>(position.total_steps);
  status_ = fmt::format(
      "step {}/{}  loss {:.4g}  {:.0f} images/s  {} left", position.step, position.total_steps,
      metrics.values[0].second, static_cast<double>(batch_rows_) / seconds_a_step,
      format_duration(seconds_a_step * static_cast<double>(position.total_steps - position.step)));
  is_shown_ = false;
  if (is_first || since_shown_.seconds() >= (bar_ ? 0.2 : 10)) {
    show();
  }
  if (recent_.size() == collapse_window) {
    recent_.erase(recent_.begin());
  }
  recent_.push_back(metrics);
  if (metrics.find(rankme_metric)) {
    show_monitor(metrics, position.step == position.total_steps);
  }
}

void ProgressDisplay::show_monitor(const StepMetrics& metrics, bool is_last) {
  const char* clear_bar = bar_ ? "\r\033[K" : "";
  const std::optional<std::string> collapse = find_collapse(recent_);
  if (collapse && (!is_collapsed_ || is_last)) {
    std::cerr << clear_bar << "warning: " << printable(*collapse) << '\n';
  } else if (!collapse && is_collapsed_) {
    std::cerr << clear_bar << "The collapse has passed.\n";
  }
  is_collapsed_ = collapse.has_value();
  if (!is_last && since_monitor_shown_.seconds() < 10) {
    return;
  }
  since_monitor_shown_ = {};
  std::string line = fmt::format("epoch {}  RankMe {:.1f}  spread {:.2f}", metrics.epoch + 1,
                                 *metrics.find(rankme_metric), *metrics.find(feature_spread_metric));
  if (const std::optional<double> knn = metrics.find(knn_metric)) {
    line += "  kNN " + format_percent(*knn);
  }
  for (const auto& [name, value] : metrics.values) {
    if (const double ceiling = metrics.find(name + ceiling_suffix).value_or(0); ceiling > 0) {
      line += fmt::format("  {} at {:.0f}% of its ceiling", name, 100 * value / ceiling);
    }
  }
  std::cerr << clear_bar << printable(line) << '\n';
}

void ProgressDisplay::show() {
  is_shown_ = true;
  since_shown_ = {};
  if (!bar_) {
    std::cerr << status_ << '\n';
    return;
  }
  // A line wider than the terminal would wrap, and then scroll at each update.
  constexpr int64_t status_room = 66;
  const auto room = static_cast<int64_t>(indicators::terminal_width()) - status_room;
  bar_->line.set_option(indicators::option::BarWidth{static_cast<size_t>(std::clamp<int64_t>(room, 0, 40))});
  bar_->line.set_option(indicators::option::PostfixText{status_});
  bar_->line.set_progress(static_cast<size_t>(share_done_ * Bar::ticks));
}

}  // namespace sidelight
