#pragma once

#include <catch2/matchers/catch_matchers_string.hpp>

#include <functional>
#include <string>

#include "base/error.hpp"

namespace sidelight::testing {

/// Matches a text that holds `part`.
inline auto says(const std::string& part) {
  return Catch::Matchers::ContainsSubstring(part);
}

/// The message of the `Expected` that `action` throws, or a text that says there was none.
template <typename Expected = InputError>
std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace sidelight::testing
