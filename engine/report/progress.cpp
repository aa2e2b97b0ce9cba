#include "report/progress.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"
#include "eval/monitor.hpp"
#include "report/collapse.hpp"
#include "report/text_tables.hpp"

namespace sidelight {
namespace {

std::string shares_of_ceilings(const StepMetrics& metrics) {
  std::string text;
  for (const auto& [name, value] : metrics.values) {
    if (const double ceiling = metrics.find(name + ceiling_suffix).value_or(0); ceiling > 0) {
      text += fmt::format("  {} {:.0f}% of ceiling", name, std::max(100 * value / ceiling, 0.0));
    }
  }
  return text;
}

}  // namespace

TrainingProgress::~TrainingProgress() {
  if (!latest_.text.empty() && !std::exchange(latest_.is_last, true)) {
    send();
  }
}

void TrainingProgress::update(const StepMetrics& metrics, const RunPosition& position) {
  const double seconds_a_step =
      (position.seconds - start_.seconds) / static_cast<double>(position.step - start_.step);
  const bool is_first = latest_.text.empty();
  latest_.share_done = static_cast<double>(position.step) / static_cast<double>(position.total_steps);
  double loss = 0;
  for (const std::string& term : method_terms_) {
    loss += metrics.find(term).value_or(0);
  }
  latest_.text = fmt::format(
      "step {}/{}  loss {:.4g}{}  {:.0f} images/s  {} left", position.step, position.total_steps, loss,
      shares_of_ceilings(metrics), static_cast<double>(batch_rows_) / seconds_a_step,
      format_duration(seconds_a_step * static_cast<double>(position.total_steps - position.step)));
  latest_.is_last = position.step == position.total_steps;
  if (is_first || latest_.is_last || since_sent_.seconds() >= 0.2) {
    send();
  }
  if (recent_.size() == collapse_window) {
    recent_.erase(recent_.begin());
  }
  recent_.push_back(metrics);
  if (metrics.find(rankme_metric)) {
    remark_on_monitor(metrics, latest_.is_last);
  }
}

void TrainingProgress::remark_on_monitor(const StepMetrics& metrics, bool is_last) {
  const std::optional<std::string> collapse = find_collapse(recent_, is_last);
  if (collapse && (!is_collapsed_ || is_last)) {
    remark("warning: {}", *collapse);
  } else if (!collapse && is_collapsed_) {
    remark("The collapse has passed.");
  }
  is_collapsed_ = collapse.has_value();
  if (!is_last && since_monitor_remark_.seconds() < 10) {
    return;
  }
  since_monitor_remark_ = {};
  std::string line = fmt::format("epoch {}  RankMe {:.1f}  spread {:.2f}", metrics.epoch + 1,
                                 *metrics.find(rankme_metric), *metrics.find(feature_spread_metric));
  if (const std::optional<double> knn = metrics.find(knn_metric)) {
    line += "  kNN " + format_percent(*knn);
  }
  remark("{}", line);
}

void TrainingProgress::send() {
  since_sent_ = {};
  if (current_context().progress) {
    current_context().progress(latest_);
  }
}

}  // namespace sidelight
