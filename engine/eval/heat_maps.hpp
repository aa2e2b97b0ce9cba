// Where in an image a run finds something.
#pragma once

#include "eval/classifier_file.hpp"
#include "eval/occlusion.hpp"
#include "lens/lens.hpp"

namespace sidelight {

/// What speaks for one of a classifier's outputs.
struct Evidence {
  const Classifier& classifier;
  int64_t output;
};

/// Gets an image's index, and its map on a coarse grid that covers the whole image. Higher is more.
using UseMap = std::function<void(int64_t index, const Matrix& map)>;

class HeatMapper {
 public:
  /// `check` sees each plan before it runs.
  HeatMapper(const Experiment& experiment, const Compute& compute, const StateStore& states,
             std::function<void(Plan&)> check = {})
      : experiment_(experiment), compute_(compute), states_(states), check_(std::move(check)) {}

  /// For each readable image, the lens's heat; without a lens, how far covering each place moves the
  /// features.
  void map_heat(UnreadableImages& images, const UseMap& use) const;
  /// Each patch's part in the logit. If the classifier does without a lens, how far covering each place
  /// lowers it.
  void map_evidence(UnreadableImages& images, const Evidence& evidence, const UseMap& use) const;

 private:
  using TraceMap = std::function<Tensor(const LensTrace& lens)>;

  Plan checked(Plan plan) const;
  void map_through_lens(UnreadableImages& images, const TraceMap& trace, const UseMap& use) const;
  void occlude(UnreadableImages& images, const FeatureChange& change, const UseMap& use) const;

  const Experiment& experiment_;
  const Compute& compute_;
  const StateStore& states_;
  std::function<void(Plan&)> check_;
};

}  // namespace sidelight
