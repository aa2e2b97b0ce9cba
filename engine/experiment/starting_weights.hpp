#pragma once

#include "experiment/pretrained_model.hpp"

namespace sidelight {

/// What a command needs of the weights. One that only loads a checkpoint needs nothing, and one that
/// scores a run needs its encoder's start, but no teacher.
enum class WeightsUse { required, only_of_encoder, if_available, none };

/// What `encoder.weights` and `encoder.revision` name, downloaded if need be.
class StartingWeights {
 public:
  StartingWeights(Settings& settings, WeightsUse use);

  /// Null if the manifest names none, or they were not opened.
  const StoredWeights* stored() const { return model_ ? &model_->weights : nullptr; }
  /// The same, once their channels have been matched by name with the main set's.
  const StoredWeights* fit_to(const Settings& settings, const ChannelNames& names);
  /// Why weights that were wanted if available are not. Empty otherwise.
  const std::string& absence() const { return absence_; }

  /// What the weights expect of such images. Nothing without weights, or if one is for pictures and the other
  /// is not.
  std::optional<ChannelStatistics> normalisation(ImageShape shape) const;
  /// Whether they were trained on that kind of image, pictures or measurements. Absent ones count as for
  /// pictures.
  bool know(ImageShape shape) const { return (model_ && model_->is_for_measurements) != shape.is_picture(); }
  /// The height and width that they were trained at, if they say.
  std::optional<Integers> input_size() const { return model_ ? model_->input_size : std::nullopt; }
  /// What fit_to has inferred about the channels. Empty if there was nothing to infer.
  const std::string& channel_note() const { return channel_note_; }
  /// True if the weights do not say, and ImageNet's is used.
  bool is_normalisation_assumed() const { return model_ && !model_->normalisation; }
  /// True if they are for measurements, and a config gives their statistics.
  bool has_band_statistics() const {
    return model_ && model_->is_for_measurements && model_->band_statistics;
  }

 private:
  std::optional<PretrainedModel> model_;
  std::string absence_;
  std::string channel_note_;
};

/// Unless `manifest` names a revision, gives it that of an earlier run on the same weights.
void keep_revision(Manifest& manifest, const Manifest& earlier);

}  // namespace sidelight
