#pragma once

#include <mutex>
#include <string>

#include "base/stopwatch.hpp"

namespace sidelight {

/// Tells the Context how a piece of work goes, with the time left, once it has taken over a second. Inside
/// another on the same thread, it only keeps that one's estimate fresh.
class WorkProgress {
 public:
  WorkProgress(std::string title, int64_t total);
  WorkProgress(const WorkProgress&) = delete;
  WorkProgress& operator=(const WorkProgress&) = delete;
  ~WorkProgress();

  /// Any thread may call it.
  void advance(int64_t count = 1);

 private:
  void send(bool is_last);

  std::string title_;
  int64_t total_;
  WorkProgress* outer_;
  std::mutex lock_;
  int64_t done_ = 0;
  Stopwatch clock_;
  /// 0 until the first has been sent.
  double sent_at_ = 0;
};

}  // namespace sidelight
