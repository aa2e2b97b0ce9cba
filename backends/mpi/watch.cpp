#include "watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <utility>

#include "base/stopwatch.hpp"
#include "base/text.hpp"

namespace sidelight {

Watch::Watch(RankLimits limits)
    : limits_(std::move(limits)), thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watch::listen() {
  MPI_Comm beats = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &beats);
  // A beat that fails is only a beat that is missed.
  MPI_Comm_set_errhandler(beats, MPI_ERRORS_RETURN);
  int count = 0;
  int index = 0;
  MPI_Comm_size(beats, &count);
  MPI_Comm_rank(beats, &index);
  std::vector<std::array<char, MPI_MAX_PROCESSOR_NAME>> hosts(count);
  int length = 0;
  MPI_Get_processor_name(hosts[index].data(), &length);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, hosts.data(), MPI_MAX_PROCESSOR_NAME, MPI_CHAR, beats);

  const std::scoped_lock held(lock_);
  for (int rank = 0; rank < count; ++rank) {
    const Peer peer{.rank = rank, .name = fmt::format("rank {} on {}", rank, hosts[rank].data())};
    if (rank == index) {
      own_ = peer;
    } else if (rank == 0 || index == 0) {
      peers_.push_back(peer);
    }
  }
  sent_.resize(peers_.size());
  sends_.resize(peers_.size(), MPI_REQUEST_NULL);
  beats_ = beats;
}

void Watch::stop_listening() {
  const std::scoped_lock held(lock_);
  beats_ = MPI_COMM_NULL;
  own_.last.idle_seconds = 0;
}

void Watch::set_activity(Activity activity) {
  activity_ = activity;
  ++*limits_.advances;
}

void Watch::watch(const std::stop_token& stop) {
  const std::chrono::duration<double> period(std::min(1.0, limits_.silent_seconds / 10));
  std::condition_variable_any alarm;
  std::unique_lock held(lock_);
  uint64_t advances = 0;
  for (Stopwatch clock; !alarm.wait_for(held, stop, period, [&] { return stop.stop_requested(); });) {
    // Time in which this rank could not listen does not count, so that a suspended job goes on.
    const double seconds = std::min(std::exchange(clock, {}).seconds(), 2 * period.count());
    const uint64_t before = std::exchange(advances, limits_.advances->load());
    own_.last = {advances == before ? own_.last.idle_seconds + seconds : 0, activity_};
    if (beats_ != MPI_COMM_NULL) {
      exchange_beats(seconds);
      need_all_to_answer();
      need_one_to_advance();
    } else if (own_.last.idle_seconds > limits_.stuck_seconds) {
      limits_.give_up(fmt::format("not all ranks have {} MPI within {:.0f} s",
                                  activity_ == Activity::leaving ? "left" : "joined", limits_.stuck_seconds));
    }
  }
}

void Watch::exchange_beats(double seconds) {
  for (size_t index = 0; index < peers_.size(); ++index) {
    Peer& peer = peers_[index];
    int is_done = 0;
    MPI_Test(&sends_[index], &is_done, MPI_STATUS_IGNORE);
    if (is_done != 0) {
      sent_[index] = own_.last;
      MPI_Isend(&sent_[index], sizeof(Beat), MPI_BYTE, peer.rank, 0, beats_, &sends_[index]);
    }
    peer.silent_seconds += seconds;
    // A probe only moves MPI on a little, and it looks at its sockets only now and then.
    constexpr int probes = 32;
    for (int probe = 0; probe < probes; ++probe) {
      int has_come = 0;
      MPI_Iprobe(peer.rank, 0, beats_, &has_come, MPI_STATUS_IGNORE);
      if (has_come != 0) {
        MPI_Recv(&peer.last, sizeof(Beat), MPI_BYTE, peer.rank, 0, beats_, MPI_STATUS_IGNORE);
        peer.silent_seconds = 0;
      }
    }
  }
}

void Watch::need_all_to_answer() const {
  const auto silent_for = [&](double seconds) {
    std::vector<std::string> names;
    for (const Peer& peer : peers_) {
      if (peer.silent_seconds > seconds) {
        names.push_back(peer.name);
      }
    }
    return names;
  };
  if (!silent_for(limits_.silent_seconds).empty()) {
    // A host's ranks fall silent at nearly the same time.
    limits_.give_up(fmt::format("{} has heard nothing from {} for {:.0f} s", own_.name,
                                join(silent_for(limits_.silent_seconds / 2)), limits_.silent_seconds));
  }
}

void Watch::need_one_to_advance() const {
  if (own_.rank != 0) {
    return;
  }
  std::vector<Peer> all = peers_;
  all.insert(all.begin(), own_);
  std::vector<std::string> stuck;
  for (const Peer& peer : all) {
    // Once a rank leaves, training is over, and rank 0 goes on alone.
    if (peer.last.idle_seconds <= limits_.stuck_seconds || peer.last.activity == Activity::leaving) {
      return;
    }
    if (peer.last.activity == Activity::working) {
      stuck.push_back(peer.name);
    }
  }
  limits_.give_up(
      fmt::format("{} got no further for {:.0f} s; if a step takes that long, raise --rank-timeout",
                  stuck.empty() ? "a collective" : join(stuck), limits_.stuck_seconds));
}

}  // namespace sidelight
