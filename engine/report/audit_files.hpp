#pragma once

#include "train/run_folder.hpp"

namespace sidelight {

/// Writes audit.csv, most suspect first, and a contact sheet of its first hundred, ten to a row. Returns the
/// images' indices in that order.
Integers write_audit(const RunFolder& run, const std::shared_ptr<const ImageSet>& side,
                     const Numbers& scores);

bool is_audit_table(const fs::path& file);

}  // namespace sidelight
