#include "base/work_progress.hpp"

#include <algorithm>
#include <utility>

#include "base/context.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

thread_local WorkProgress* innermost_work = nullptr;

}  // namespace

WorkProgress::WorkProgress(std::string title, int64_t total)
    : title_(std::move(title)),
      total_(std::max<int64_t>(total, 1)),
      outer_(std::exchange(innermost_work, this)) {}

WorkProgress::~WorkProgress() {
  innermost_work = outer_;
  if (sent_at_ > 0) {
    send(/*is_last=*/true);
  }
}

void WorkProgress::advance(int64_t count) {
  if (outer_ != nullptr) {
    outer_->advance(0);
    return;
  }
  const std::scoped_lock held(lock_);
  done_ += count;
  if (const double now = clock_.seconds(); now > std::max(1.0, sent_at_ + 0.2) && done_ < total_) {
    sent_at_ = now;
    send(/*is_last=*/false);
  }
}

void WorkProgress::send(bool is_last) {
  if (!current_context().progress) {
    return;
  }
  const double share = static_cast<double>(done_) / static_cast<double>(total_);
  std::string text = fmt::format("{}  {}/{}", printable(title_), done_, total_);
  if (is_last) {
    text += "  in " + format_duration(clock_.seconds());
  } else if (done_ > 0) {
    text += "  " + format_duration(clock_.seconds() * (1 - share) / share) + " left";
  }
  current_context().progress({text, share, is_last});
}

}  // namespace sidelight
