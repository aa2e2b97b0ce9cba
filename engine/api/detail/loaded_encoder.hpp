#pragma once

#include <mutex>

#include "api/detail/new_images.hpp"
#include "api/detail/session.hpp"
#include "api/encoder.hpp"
#include "eval/heat_maps.hpp"

namespace sidelight {

struct Encoder::Loaded {
  /// By the names of plan_features's outputs, with a row for each readable image.
  using Outputs = std::map<std::string, Matrix>;

  Loaded(Manifest given, WeightsUse use) : manifest(std::move(given)), session(manifest, use) {}

  Outputs encode(const NewImages& images, const std::vector<std::string>& outputs);
  /// The output that the classifier takes. Refuses a run that has none, or whose head outlines.
  std::string classifier_input() const;
  ClassScores classify(const NewImages& images, const Outputs& outputs);
  /// As Encoder::explain, an image at a time.
  void map_each(const NewImages& images, const std::optional<std::string>& class_name, const UseMap& use);

  /// It describes the main set in full, so that other images are read as those were.
  Manifest manifest;
  Session session;
  std::optional<Classifier> classifier;
  std::mutex lock;

 private:
  Executor& executor_for(int64_t images);

  std::optional<Executor> executor_;
  int64_t planned_rows_ = 0;
};

void warn_of_unreadable(const UnreadableImages& reader);

}  // namespace sidelight
