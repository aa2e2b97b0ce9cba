#pragma once

#include "data/tables/sheet.hpp"

namespace sidelight {

/// In the column of a role such as "label", empties the cells that say that there is no value, as NA does.
/// `way_out` ends the note.
void empty_missing_cells(Sheet& sheet, const std::string& role, const std::string& way_out);

/// There, gives all spellings of one name the commonest of them.
void unify_spellings(Sheet& sheet, const std::string& role, const std::string& way_out);

}  // namespace sidelight
