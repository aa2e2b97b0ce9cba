#include "cli/terminal.hpp"

#include <unistd.h>

#include <indicators/progress_bar.hpp>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <mutex>
#include <optional>

#include "base/stopwatch.hpp"

namespace sidelight {
namespace {

class StandardError {
 public:
  void print(const std::string& line) {
    const std::scoped_lock held(lock_);
    const std::string clear_bar = bar_ ? "\r\033[K" : "";
    std::fputs((clear_bar + line + '\n').c_str(), stderr);
  }

  void show(const Progress& progress) {
    // The library takes the terminal's width from standard output.
    if (isatty(STDERR_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
      show_bar(progress);
    } else if (!since_line_ || since_line_->seconds() >= 10 || progress.is_last) {
      print(progress.text);
      since_line_ = progress.is_last ? std::nullopt : std::optional(Stopwatch());
    }
  }

 private:
  void show_bar(const Progress& progress) {
    constexpr size_t ticks = 1000;
    const std::scoped_lock held(lock_);
    if (!bar_) {
      bar_.emplace(indicators::option::Stream{std::cerr}, indicators::option::MaxProgress{ticks});
    }
    // A line wider than the terminal would wrap, and then scroll at each update.
    constexpr size_t frame = 4;
    const size_t room = std::max(indicators::terminal_width(), 10 * frame) - frame;
    // The bar only shrinks, so that the text does not jump about.
    text_width_ = std::min(std::max(text_width_, progress.text.size()), room);
    bar_->set_option(indicators::option::BarWidth{std::min<size_t>(room - text_width_, 40)});
    bar_->set_option(indicators::option::PostfixText{progress.text.substr(0, room)});
    bar_->set_progress(static_cast<size_t>(progress.share_done * ticks));
    if (progress.is_last) {
      std::cerr << (bar_->is_completed() ? "" : "\n");
      bar_.reset();
      text_width_ = 0;
    }
  }

  std::mutex lock_;
  std::optional<indicators::ProgressBar> bar_;
  size_t text_width_ = 0;
  std::optional<Stopwatch> since_line_;
};

}  // namespace

void print_to_terminal(Context& context) {
  // Keeps results and progress in order when both go to one log.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const auto errors = std::make_shared<StandardError>();
  context.output = [](const std::string& line) { std::fputs((line + '\n').c_str(), stdout); };
  context.log = [errors](const std::string& line) { errors->print(line); };
  context.progress = [errors](const Progress& progress) { errors->show(progress); };
}

}  // namespace sidelight
