#pragma once

#include <exception>

namespace sidelight {

/// From now on SIGINT, SIGTERM, SIGHUP and SIGUSR1 only raise the flag below, so that the program can save
/// first, and output that nobody reads any more is dropped.
void catch_stop_signals();
/// Keeps SIGUSR1 waiting for that, where it would kill. Call it before any thread is started.
void hold_back_warning_signal();
bool is_stop_requested();

/// For work that has nothing to save, because it can simply be run again.
struct Interrupted : std::exception {};
void throw_if_stop_requested();

}  // namespace sidelight
