// The JSON files that timm and transformers keep beside a model's weights.
#pragma once

#include <sidelight/value.hpp>

#include "base/files.hpp"

namespace sidelight {

/// Flags, numbers, texts and lists of numbers, by dotted key. Throws InputError, naming the file.
sl::Attributes read_model_config(const fs::path& file);

}  // namespace sidelight
