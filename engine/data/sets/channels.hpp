// Which channels of a file a set reads.
#pragma once

#include <string>
#include <vector>

#include "graph/types.hpp"

namespace sidelight {

using ChannelNames = std::vector<std::string>;

/// By index, or else by name. With neither, all channels in the file's order.
struct ChannelChoice {
  Integers indices;
  ChannelNames names;
  /// Whether a file that names no channel, but has as many as `names`, is taken to have them in that order.
  bool trusts_order = false;

  bool is_empty() const { return indices.empty() && names.empty(); }
};

/// A name that occurs again gets "_2", "_3" and so on.
ChannelNames make_distinct(ChannelNames names);

/// "#7" for the index 7. A pack calls channels so that were picked by index, so that they are not picked
/// again.
ChannelNames names_for_indices(const Integers& indices);
/// Whether the names are of that kind.
bool stand_for_indices(const ChannelNames& names);

/// Where each wanted name is among `names`. Failing an exact match, case and punctuation are ignored, so that
/// "Ki-67" finds "Ki67". Throws InputError with a sentence that starts after the name of a file or a set.
Integers find_channels(const ChannelNames& wanted, const ChannelNames& names);

/// The indices to read from a file; empty for all. `names` are the file's, if it has any. Throws likewise.
Integers choose_channels(const ChannelChoice& choice, int64_t count, const ChannelNames& names);

}  // namespace sidelight
