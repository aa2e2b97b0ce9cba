// Printing that never throws. Ctrl-C also ends a `tee` that the output goes to, and the run must still save.
#pragma once

#include <fmt/format.h>

#include <cstdio>

namespace sidelight {

/// A line of results, on standard output.
template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  std::fputs((fmt::format(format, std::forward<Args>(args)...) + '\n').c_str(), stdout);
}

/// A line of progress or a warning, on standard error.
template <typename... Args>
void remark(fmt::format_string<Args...> format, Args&&... args) {
  std::fputs((fmt::format(format, std::forward<Args>(args)...) + '\n').c_str(), stderr);
}

}  // namespace sidelight
