// What the runs of an earlier release need in order to open and resume. Their files are read as they are.
#pragma once

#include "manifest/settings.hpp"

namespace sidelight {

constexpr const char* first_release = "1.0.0";

/// The release that began the run which the manifest describes or resumes. For a new run, this one.
std::string release_of(const Manifest& manifest);

/// If the manifest is, or extends, that of an earlier release's run: gives each key that has been added since
/// the default with which today's code does what that release did. Every Experiment starts with this.
Manifest migrated(Manifest manifest);

/// For a user's manifest that resumes the run whose own manifest is `stored`. If another release began that
/// run, what the user has left out keeps the run's value, and does not take today's default.
void keep_defaults_of_earlier_release(Manifest& given, const Manifest& stored);

/// A run's manifest with the keys that a later release or plugin has added, ready to be compared with
/// `given`.
Manifest with_added_keys(const Manifest& stored, const Manifest& given);

/// Whether an earlier release made the evaluation in `table`. Today's rules against leaks do not refuse it.
bool is_evaluation_of_earlier_release(const Settings& settings, const std::string& table);

}  // namespace sidelight
