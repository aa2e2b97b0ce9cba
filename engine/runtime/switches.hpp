// What SIDELIGHT_DISABLE turns off, so that a fault can be narrowed down without a compiler.
#pragma once

#include <string>
#include <vector>

namespace sidelight {

constexpr const char* switches_variable = "SIDELIGHT_DISABLE";

/// Each of these rewrites has a switch, and `fusions` stands for them all.
const std::vector<std::string>& fusion_switches();

/// The names in the variable, in lower case. Throws InputError for one that is no switch.
std::vector<std::string> disabled_switches();
bool is_disabled(const std::string& name);

}  // namespace sidelight
