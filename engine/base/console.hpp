// Printing that never throws. Ctrl-C also ends a `tee` that the output goes to, and the run must still save.
// All that may hold a user's text is printed here, so that no escape code in it reaches the terminal.
#pragma once

#include <fmt/format.h>

#include <cstdio>

#include "base/printable.hpp"

namespace sidelight {

/// A line of results, on standard output.
template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  std::fputs((printable(fmt::format(format, std::forward<Args>(args)...)) + '\n').c_str(), stdout);
}

/// A line of progress or a warning, on standard error.
template <typename... Args>
void remark(fmt::format_string<Args...> format, Args&&... args) {
  std::fputs((printable(fmt::format(format, std::forward<Args>(args)...)) + '\n').c_str(), stderr);
}

}  // namespace sidelight
