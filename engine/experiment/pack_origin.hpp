// A pack records the keys that its set was made by, so that it is not used once they give another set.
#pragma once

#include "experiment/data_sets.hpp"

namespace sidelight {

/// For write_pack. Take it before the images are read, so that a change meanwhile is found later.
std::string describe_origin(const Settings& settings, const DataSets& data, const std::string& name,
                            ImageShape packed);

/// Reads the table's `check_source`, which is written out only if it is given.
bool read_checks_source(Settings& settings, const std::string& table, const fs::path& path);

/// Refuses the table's pack if its source is on this machine and has changed. Returns any warning.
std::optional<std::string> check_pack_origin(Settings settings, const std::string& table,
                                             const fs::path& pack);

}  // namespace sidelight
