// The table [teacher]: weights, or a run with its lens, that a method learns from.
#pragma once

#include "experiment/data_sets.hpp"
#include "experiment/starting_weights.hpp"
#include "lens/lens.hpp"

namespace sidelight {

/// Starts the name of each of its states. No checkpoint holds those, since its own files do.
constexpr std::string_view teacher_prefix = "engine.teacher.";

class FrozenTeacher {
 public:
  /// `facts` answers its encoder's plugin. Throws InputError, naming the key of [teacher].
  static std::unique_ptr<FrozenTeacher> open(Settings& settings, const PluginRegistry& registry,
                                             const DataSets& data, const FactSource& facts, WeightsUse use);

  FrozenTeacher(Settings& settings, const PluginRegistry& registry, const DataSets& data,
                const FactSource& facts, WeightsUse use);
  FrozenTeacher(const FrozenTeacher&) = delete;
  FrozenTeacher& operator=(const FrozenTeacher&) = delete;
  ~FrozenTeacher() = default;

  /// For `check`.
  std::string describe() const;
  /// It refers to this object.
  FrozenNetwork network() const;
  void initialise(StateStore& states, uint64_t seed, DType real) const;

 private:
  using Outputs = std::map<std::string, Tensors>;

  void find_lens(Settings& settings);
  /// From a view, which is normalised for the student.
  Outputs trace(Tracer& tracer, const Tensor& view) const;
  /// From images as the teacher expects them.
  Outputs trace_prepared(Tracer& tracer, const Tensor& images) const;

  /// Its keys as those of [encoder], so that all that reads an encoder reads it too.
  Settings own_settings_;
  StartingWeights weights_;
  Integers size_;
  std::optional<Model> model_;
  /// Nothing if its weights do not say. It then takes the images as the student does.
  std::optional<ChannelStatistics> statistics_;
  bool has_lens_ = false;
  bool has_finder_ = false;
  /// Empty if its files are not opened.
  fs::path lens_file_;
  Lens lens_;
  Attributes facts_;
};

}  // namespace sidelight
