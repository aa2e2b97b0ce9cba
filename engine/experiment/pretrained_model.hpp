#pragma once

#include "data/sets/channels.hpp"
#include "data/sets/statistics.hpp"
#include "weights/weight_map.hpp"

namespace sidelight {

/// The tensors of a model, with what their metadata and the files beside them say.
struct PretrainedModel {
  StoredWeights weights;
  /// Nothing if they do not say.
  std::optional<ChannelStatistics> normalisation;
  /// Those statistics are on the scale of a run's measurements, not on that of pictures.
  bool is_for_measurements = false;
  /// Statistics from a config that cannot be those of pictures, on the scale of the bands' own values.
  std::optional<ChannelStatistics> band_statistics;
  /// The height and width of the images that they were trained on. Nothing if they do not say.
  std::optional<Integers> input_size;
  /// The `data.main.resize` of the run that they come from. Empty if it stretched, or they come from none.
  std::string resize;
  /// Of the channels that they were trained on. Empty if they do not say.
  ChannelNames channel_names;
};

/// Gives the path of a file that comes with the weights, if there is one of that name.
using FindCompanion = std::function<std::optional<fs::path>(const std::string& name)>;

/// `files` are one safetensors or PyTorch file, or the shards of one model. Throws InputError, naming the
/// file at fault.
PretrainedModel read_pretrained_model(const std::vector<fs::path>& files,
                                      const FindCompanion& find_companion);

}  // namespace sidelight
