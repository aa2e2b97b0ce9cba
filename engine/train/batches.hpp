#pragma once

#include "experiment/experiment.hpp"
#include "runtime/executor.hpp"

namespace sidelight {

/// The images and augmentation draws of each training step, which depend only on the seed and the step.
class Batches {
 public:
  /// Decodes the sets now if they fit in memory, so that an unreadable image stops a run before it starts.
  Batches(const Experiment& experiment, int threads);

  const ImageSet& main() const { return *main_; }
  int64_t steps_per_epoch() const { return sampler_.steps_per_epoch(); }
  /// Of the main and side sets.
  std::string fingerprint() const;

  void feed(int64_t step, Executor& executor);

 private:
  std::shared_ptr<const ImageSet> load(const std::string& name, int threads);

  const Experiment& experiment_;
  /// 1 while all sets are in memory: copying a batch is quicker than starting a thread.
  int reading_threads_ = 1;
  std::shared_ptr<const ImageSet> main_;
  std::shared_ptr<const ImageSet> side_;
  Sampler sampler_;
  HostTensor images_;
  HostTensor draws_;
};

}  // namespace sidelight
