#pragma once

#include "experiment/experiment.hpp"
#include "runtime/executor.hpp"

namespace sidelight {

/// The images, labels and random draws of each training step, which depend only on the seed and the step.
class Batches {
 public:
  /// Decodes the sets now if they fit in memory, so that an unreadable image stops a run before it starts.
  Batches(const Experiment& experiment, int threads);

  /// The main set, or one component of its images.
  const ImageSet& main(const std::string& component = "") const { return *sources_.at(component).main; }
  int64_t steps_per_epoch() const { return sampler_.steps_per_epoch(); }
  /// Of the main and side sets, and their components.
  std::string fingerprint() const;

  void feed(int64_t step, Executor& executor);

 private:
  /// What views are made from: the images, or one component of them.
  struct Source {
    std::shared_ptr<const ImageSet> main;
    /// Null if batches have no side rows.
    std::shared_ptr<const ImageSet> side;
    HostTensor batch;
  };

  std::shared_ptr<const ImageSet> load(const std::string& name, int threads);
  std::map<std::string, Source> load_sources(int threads);
  void feed_images(const std::vector<int64_t>& indices, Executor& executor);
  void feed_augmentations(int64_t step, Executor& executor);
  void feed_plugin_inputs(int64_t step, const std::vector<int64_t>& indices, Executor& executor);

  const Experiment& experiment_;
  /// 1 while all sets are in memory: copying a batch is quicker than starting a thread.
  int reading_threads_ = 1;
  /// By component, with the images themselves under "".
  std::map<std::string, Source> sources_;
  Sampler sampler_;
  HostTensor draws_;
  NamedTensors plugin_inputs_;
};

}  // namespace sidelight
