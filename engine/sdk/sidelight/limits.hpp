// Limits on an option. For a list they hold for each entry, and it must have at least one.
#pragma once

#include <sidelight/value.hpp>

namespace sl {

inline Attributes at_least(double low) {
  return {{"min", low}};
}
inline Attributes above(double low) {
  return {{"above", low}};
}
inline Attributes at_most(double high) {
  return {{"max", high}};
}
inline Attributes below(double high) {
  return {{"below", high}};
}
/// Both at once, as in above(0) & at_most(1).
inline Attributes operator&(Attributes limits, const Attributes& more) {
  limits.insert(more.begin(), more.end());
  return limits;
}
inline Attributes between(double low, double high) {
  return {{"min", low}, {"max", high}};
}
template <typename Names = std::initializer_list<const char*>>
Attributes one_of(const Names& choices) {
  std::string lines;
  for (const auto& choice : choices) {
    lines.append(choice).append("\n");
  }
  return {{"choices", lines}};
}

}  // namespace sl
