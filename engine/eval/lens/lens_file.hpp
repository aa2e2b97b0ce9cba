#pragma once

#include "eval/lens/lens.hpp"

namespace sidelight {

void write_lens(const fs::path& file, const Lens& lens);

/// Throws InputError if the file is of a newer format, or is not the lens that the graph reads.
Lens read_lens_file(const fs::path& file, const Graph& features);

}  // namespace sidelight
