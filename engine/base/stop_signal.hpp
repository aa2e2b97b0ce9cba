#pragma once

#include <exception>

namespace sidelight {

/// From now on SIGINT, SIGTERM and SIGHUP only raise the flag below, so that the program can save first,
/// and output that nobody reads any more is dropped.
void catch_stop_signals();
bool is_stop_requested();

/// For work that has nothing to save, because it can simply be run again.
struct Interrupted : std::exception {};
void throw_if_stop_requested();

}  // namespace sidelight
