#pragma once

#include "data/data_source.hpp"
#include "host/settings.hpp"

namespace sidelight {

/// Reads where the images of a table such as "data.main" come from. Keys that do not apply to that source
/// stay unknown, unless a later file or --set replaced the source that they were written for.
DataSource read_source(Settings& settings, const std::string& table);

}  // namespace sidelight
