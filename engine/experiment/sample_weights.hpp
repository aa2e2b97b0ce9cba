#pragma once

#include "data/sets/image_set.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

/// How often each main image is drawn, by `train.balance` and `train.sample_weight`.
class SampleWeights {
 public:
  explicit SampleWeights(Settings& settings);

  /// One for each image, or none if all are drawn alike. Refuses a set that lacks what the keys name.
  std::vector<double> of(const ImageSet& main) const;

 private:
  std::vector<double> read_column(const ImageSet& main) const;
  void balance(const ImageSet& main, std::vector<double>& weights) const;

  const Settings& settings_;
  std::string balance_;
  std::string column_;
};

}  // namespace sidelight
