#pragma once

#include "data/sets/data_source.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

/// Reads where the images of a table such as "data.main" come from. Keys that do not apply to that source
/// stay unknown, unless a later file or --set replaced the source that they were written for.
DataSource read_source(Settings& settings, const std::string& table);

}  // namespace sidelight
