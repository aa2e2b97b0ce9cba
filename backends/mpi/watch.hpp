#pragma once

#include <mpi.h>

#include <mutex>
#include <thread>
#include <vector>

#include "runtime/rank_limits.hpp"

namespace sidelight {

/// A thread that gives up on a lost rank, and names it. A plain limit on each collective could do neither:
/// all ranks would time out alike, also while rank 0 rightly takes an hour to read or evaluate. So each rank
/// sends rank 0 a beat every second, which says how it is doing, and gets one back.
class Watch {
 public:
  enum class Activity { working, waiting, leaving };

  /// Until listen(), and after stop_listening(), it limits the time that MPI takes to start or end.
  explicit Watch(RankLimits limits);

  /// Every rank must call it. MPI must allow calls from several threads.
  void listen();
  void stop_listening();
  /// A change counts as getting further.
  void set_activity(Activity activity);

 private:
  struct Beat {
    /// Since the rank last got further.
    double idle_seconds = 0;
    Activity activity = Activity::working;
  };

  struct Peer {
    int rank = 0;
    std::string name;
    Beat last;
    double silent_seconds = 0;
  };

  void watch(const std::stop_token& stop);
  void exchange_beats(double seconds);
  void need_all_to_answer() const;
  void need_one_to_advance() const;

  RankLimits limits_;
  std::atomic<Activity> activity_ = Activity::working;
  /// Guards all that follows.
  std::mutex lock_;
  MPI_Comm beats_ = MPI_COMM_NULL;
  Peer own_;
  std::vector<Peer> peers_;
  /// To each peer, the beat on its way.
  std::vector<Beat> sent_;
  std::vector<MPI_Request> sends_;
  std::jthread thread_;
};

}  // namespace sidelight
