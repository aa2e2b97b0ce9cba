#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

namespace sidelight {

/// Work in a forked process. This process must have no threads and no GPU open, since a child inherits
/// neither.
class ChildProcess {
 public:
  ChildProcess(const std::function<std::string()>& work, unsigned most_seconds);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// Waits for what the work returns. Throws what it threw, as InputError or Error, and Error if it crashed
  /// or ran out of time. Call it once.
  std::string result();

 private:
  int wait_for_end();

  unsigned most_seconds_;
  pid_t id_ = 0;
  int pipe_ = -1;
};

}  // namespace sidelight
