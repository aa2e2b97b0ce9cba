// The library never prints, handles a signal or ends the process. It asks its caller's Context instead.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <memory>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"

namespace sidelight {

class Ranks;

struct Progress {
  /// Such as "step 40/200  loss 1.3  950 images/s  0:12 left".
  std::string text;
  double share_done = 0;
  /// No more follows, because the work is done or has been stopped.
  bool is_last = false;
};

/// Any callback may be empty. They may be called from any thread, also at once, and must not throw. Their
/// texts are UTF-8 without control characters.
struct Context {
  /// "auto", "cpu", "cuda" or "reference".
  std::string device = "auto";
  int threads = default_threads();
  /// "f32" or "bf16", for an encoder's features. Training has the manifest's own.
  std::string precision = "f32";
  /// Beside the shipped folder and those in $SIDELIGHT_PLUGINS.
  std::vector<fs::path> plugin_folders;

  /// Gets notes and warnings, a line at a time.
  std::function<void(const std::string&)> log;
  /// Gets the results of work that gives them as it goes, such as a sweep.
  std::function<void(const std::string&)> output;
  std::function<void(const Progress&)> progress;
  /// Asked often. Once it is true, training saves and pauses, and other work throws Interrupted.
  std::function<bool()> should_stop;
  /// Called where work begins that should be stopped in order, and not killed.
  std::function<void()> on_stoppable_work;
  /// Called when only a new process can use the GPU again, with whether that would avoid the fault.
  std::function<void(bool is_avoidable)> on_gpu_lost;
  /// The processes that train together. Null for this one alone.
  const Ranks* ranks = nullptr;

  /// What remark_once() has said, through this Context or a copy of it.
  struct Remarks;
  static std::shared_ptr<Remarks> no_remarks();
  std::shared_ptr<Remarks> remarks = no_remarks();
};

/// While it lives, the Context is this thread's. Each function of the API opens one.
class ContextScope {
 public:
  /// A deferred stop throws no Interrupted. That is for work that is about to be saved.
  explicit ContextScope(const Context& given, bool is_stop_deferred = false);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  const Context& context;
  const bool defers_stop;

 private:
  const ContextScope* outer_;
};

/// A silent one outside any scope.
const Context& current_context();
/// The same work for another thread, in this thread's scope, which must outlive it.
std::function<void()> in_current_scope(std::function<void()> work);

bool is_stop_requested();
void begin_stoppable_work();

/// Ends work that has nothing to save, because it can simply be run again.
struct Interrupted : std::exception {
  const char* what() const noexcept override { return "stopped on request"; }
};
void throw_if_stop_requested();

void send_line(const std::function<void(const std::string&)>& sink, const std::string& line);

/// A line of results.
template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  send_line(current_context().output, fmt::format(format, std::forward<Args>(args)...));
}

/// A note or a warning.
template <typename... Args>
void remark(fmt::format_string<Args...> format, Args&&... args) {
  send_line(current_context().log, fmt::format(format, std::forward<Args>(args)...));
}

void remark_once(const std::string& line);
void warn_of_each(const std::vector<std::string>& warnings);

}  // namespace sidelight
