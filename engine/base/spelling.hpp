#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sidelight {

/// The name that `wrong` is a slip for, or a short or long form of. Nothing if none is close.
std::optional<std::string> close_name(std::string_view wrong, const std::vector<std::string>& valid);

}  // namespace sidelight
