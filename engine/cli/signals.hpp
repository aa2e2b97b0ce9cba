#pragma once

namespace sidelight {

/// From now on SIGINT, SIGTERM, SIGHUP and SIGUSR1 only ask for a stop, so that the program can save first,
/// and output that nobody reads any more is dropped.
void catch_stop_signals();
/// Until then, keeps SIGUSR1 waiting and drops unread output. Call it before any thread is started.
void survive_until_stop_signals_are_caught();
bool has_caught_stop_signal();

}  // namespace sidelight
