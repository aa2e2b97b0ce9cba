#pragma once

#include <string>
#include <string_view>

namespace sidelight {

/// Text that a terminal shows and does not obey. Each byte of a control character, and each that is not
/// UTF-8, is spelt out as in \x1b. Tabs and line breaks stay.
std::string printable(std::string_view text);

}  // namespace sidelight
