#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "base/stopwatch.hpp"

namespace sidelight {

/// Work in a forked process. This process must have no threads and no GPU open, since a child inherits
/// neither.
class ChildProcess {
 public:
  /// Starts that one piece of work.
  ChildProcess(const std::function<std::string()>& work, unsigned most_seconds);
  /// Waits for start(). It takes any number of tasks, one after the other, until one throws.
  explicit ChildProcess(const std::function<std::string(size_t task)>& serve);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  void start(size_t task, unsigned most_seconds);
  /// Since start().
  double seconds() const { return stopwatch_.seconds(); }
  bool is_overdue() const { return seconds() > most_seconds_; }
  /// Whether result() would return or throw at once.
  bool is_done() const;
  /// Waits for what the work returns. Throws what it threw, as InputError or Error, and Error if it crashed
  /// or ran out of time. Call it once for each task.
  std::string result();

 private:
  bool has_sent_within(double patience) const;
  /// Returns its status.
  int end();

  pid_t id_ = 0;
  int socket_ = -1;
  unsigned most_seconds_ = 0;
  Stopwatch stopwatch_;
};

}  // namespace sidelight
