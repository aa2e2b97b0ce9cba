#pragma once

#include "lens/lens.hpp"

namespace sidelight {

void write_lens(const fs::path& file, const Lens& lens);

bool has_finder(const fs::path& lens_file);

/// Throws InputError if the file is of a newer format, or is not the lens that the graph reads.
Lens read_lens_file(const fs::path& file, const Graph& features);

}  // namespace sidelight
