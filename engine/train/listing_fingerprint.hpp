#pragma once

#include "train/run_folder.hpp"

namespace sidelight {

/// Ends the refusal of a run that has no record of its rows, and whose sets no longer match its fingerprint.
constexpr const char* changed_rules_hint =
    ".\nAn earlier release began it, so the cause may also be that today's rules for groups, labels, masks, "
    "`like` and "
    "`limit` give its sets other rows or labels; CHANGELOG.md lists them";

/// The main set, the side set if batches have its rows, and their masks and paired images.
std::set<std::string> sets_trained_on(const Experiment& experiment);

/// Of what is known of every training image without decoding it: its file's size, its place in that file, and
/// its label if the method uses one. Names and times are left out, so that a set can be moved or copied.
/// It is the end of a run's fingerprint file.
std::string listing_fingerprint(const Experiment& experiment, int threads);
/// False if the run has no fingerprint, or its images are absent.
bool has_listing_changed(const RunFolder& run, const Experiment& experiment, int threads);

}  // namespace sidelight
