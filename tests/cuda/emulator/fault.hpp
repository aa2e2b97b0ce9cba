#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>

namespace sidelight::emulator {

/// Ends the process unless a rule of NVIDIA's holds. A GPU might compute nonsense instead of returning an
/// error, and a caller might ignore an error, so none is returned.
template <typename... Values>
void require(bool holds, fmt::format_string<Values...> otherwise, Values&&... values) {
  if (!holds) {
    fmt::print(stderr, "emulated GPU: {}\n", fmt::format(otherwise, std::forward<Values>(values)...));
    std::abort();
  }
}

}  // namespace sidelight::emulator
