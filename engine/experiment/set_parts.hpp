// Parts of a set that depend on more than its own keys: on another set, or on the run's record.
#pragma once

#include "data/sets/data_source.hpp"
#include "experiment/row_record.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

using Sources = std::map<std::string, DataSource>;

/// Reads each set's `apart_from`, and makes it leave out the rows that are tied to those sets. By default the
/// side set is apart from each set of its own path that an evaluation scores or validates on.
void keep_sets_apart(Settings& settings, Sources& sources);

/// A digest of the keys of a set that is drawn by `fraction`, a subsample or `limit`; empty for any other.
/// Call it when only its source has been read.
std::string keys_of_draw(const Settings& settings, const std::string& name);

/// Makes the set take the rows that were drawn before, whatever has since been added to its source.
void repeat_draw(const Settings& settings, const std::string& name, const RowRecord::Draw& draw,
                 DataSource& source);

}  // namespace sidelight
