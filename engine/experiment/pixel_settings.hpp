// The keys of a [data.NAME] table that say what its pixels are: `channels`, `channel_names` and `samples`.
#pragma once

#include "data/rows/row_set.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

struct PixelFormat {
  ImageShape shape;
  /// Of the channels in use. Empty if they have none.
  ChannelNames channel_names;
  /// What to read from each file.
  ChannelChoice choice;
};

/// Makes the source's rows carry the names that the table gives its files' channels, if it does.
void read_channel_names(Settings& settings, const std::string& table, DataSource& source);

/// Reads `alpha`, `white` and `mixed_depths`.
SampleRules read_sample_rules(Settings& settings, const std::string& table);

/// The key as a list of indices or of names. Empty if it is absent or a count.
ChannelChoice read_channel_choice(Settings& settings, const std::string& key, KeyHelp help);

/// Reads `channels` and `samples`, whose defaults follow the files. The written-out manifest gets the
/// channels' names wherever they are known, so that a run matches them in new images without its training
/// data.
PixelFormat read_pixel_format(Settings& settings, const std::string& table, const NaturalFormat& files);

/// Such as "64x64, 13 channels of u16".
std::string describe_shape(ImageShape shape);

}  // namespace sidelight
