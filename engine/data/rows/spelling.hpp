// People spell one name in several ways: "P01" and "p01 ", "7" and "007", "Adenoma" and "adenoma.".
#pragma once

#include <string>
#include <string_view>

namespace sidelight {

/// The same for all spellings of a class or a group.
std::string spelling_key(std::string_view name);

/// Orders names as text, but the numbers in them by value: "label2" precedes "label10".
bool precedes_naturally(std::string_view a, std::string_view b);

}  // namespace sidelight
