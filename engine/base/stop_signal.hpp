#pragma once

#include <exception>

namespace sidelight {

/// From now on SIGINT, SIGTERM, SIGHUP and SIGUSR1 only raise the flag below, so that the program can save
/// first, and output that nobody reads any more is dropped.
void catch_stop_signals();
/// Until then, keeps SIGUSR1 waiting and drops unread output. Call it before any thread is started.
void survive_until_stop_signals_are_caught();
bool is_stop_requested();

/// For work that has nothing to save, because it can simply be run again.
struct Interrupted : std::exception {};
void throw_if_stop_requested();

/// While it lives, that throws nothing: for work that is part of what is about to be saved.
class DeferredStop {
 public:
  DeferredStop();
  DeferredStop(const DeferredStop&) = delete;
  DeferredStop& operator=(const DeferredStop&) = delete;
  ~DeferredStop();
};

}  // namespace sidelight
