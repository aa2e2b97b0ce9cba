// The JSON library copies, compares and prints by recursion, so deep nesting would overflow the stack.
#pragma once

#include <string_view>

#include "base/error.hpp"

namespace sidelight {

constexpr int deepest_json = 64;

inline bool is_too_deep(std::string_view json) {
  int64_t depth = 0;
  bool is_in_text = false;
  for (size_t at = 0; at < json.size() && depth <= deepest_json; ++at) {
    const char letter = json[at];
    if (letter == '"') {
      is_in_text = !is_in_text;
    } else if (is_in_text) {
      at += letter == '\\' ? 1 : 0;
    } else {
      depth += letter == '[' || letter == '{' ? 1 : letter == ']' || letter == '}' ? -1 : 0;
    }
  }
  return depth > deepest_json;
}

/// The same text, if it is safe to parse. `name` starts the error.
inline std::string_view shallow_json(std::string_view json, std::string_view name) {
  if (is_too_deep(json)) {
    throw InputError("{} is nested more than {} deep", name, deepest_json);
  }
  return json;
}

}  // namespace sidelight
