#pragma once

#include <future>

#include "experiment/experiment.hpp"
#include "runtime/executor.hpp"

namespace sidelight {

/// The images, labels and random draws of each training step, which depend only on the seed and the step.
/// An unreadable image gives its row to the next readable one of its set.
class Batches {
 public:
  /// Decodes the sets now if they fit in `train.cache_mib`. Otherwise each batch is decoded during the step
  /// before. Of several ranks, each reads only its own rows, and remembers them if the set fits; but one that
  /// `keeps_whole_sets`, for a GPU, decodes such a set now.
  Batches(const Experiment& experiment, int threads, const Ranks& ranks = one_rank(),
          bool keeps_whole_sets = false, size_t most_cache_bytes = SIZE_MAX);
  Batches(const Batches&) = delete;
  Batches& operator=(const Batches&) = delete;
  ~Batches() = default;

  /// The main set, or one component of its images.
  const ImageSet& main(const std::string& component = "") const { return *sources_.at(component).main; }
  int64_t steps_per_epoch() const { return sampler_.steps_per_epoch(); }
  /// Of the main and side sets, and their components.
  std::string fingerprint() const;

  /// Every rank must call it.
  void share_unreadable() const;

  /// The images of the main and the side set together. 0 if either streams, or if a row has several of them.
  int64_t images_in_memory() const;
  /// For a step that was planned with that many resident images. Call it before feed().
  void upload_sets(Executor& executor);

  /// Throws InputError if too many images are unreadable.
  void feed(int64_t step, Executor& executor);

 private:
  /// What views are made from: the images, or one component of them.
  struct Source {
    std::shared_ptr<const ImageSet> main;
    /// Null if batches have no side rows.
    std::shared_ptr<const ImageSet> side;
    HostTensor batch;
    /// For a component that shows another image of the group.
    std::optional<GroupNeighbours> main_neighbours;
    std::optional<GroupNeighbours> side_neighbours;
  };

  std::shared_ptr<const ImageSet> load(const std::string& name);
  std::map<std::string, Source> load_sources();
  /// Rows count a rank's own, unless they are called global.
  int64_t own_rows() const { return experiment_.train.batch.rows() / ranks_.count; }
  int64_t global_row(int64_t row) const { return row * ranks_.count + ranks_.index; }
  bool is_main_row(int64_t row) const { return global_row(row) < experiment_.train.batch.main_rows; }
  void choose_images(int64_t step);
  void read_batch(int64_t step);
  void read_row(int64_t step, int64_t row);
  void read_neighbours(int64_t step, int64_t row);
  UnreadableImages& set_of(bool is_main) const { return is_main ? unreadable_main_ : *unreadable_side_; }
  void read_all_sources(bool is_main, int64_t index, int64_t row);
  void feed_images(int64_t step, Executor& executor);
  void feed_resident_rows(int64_t step, Executor& executor);
  void feed_augmentations(int64_t step, Executor& executor);
  void feed_plugin_inputs(int64_t step, Executor& executor);

  const Experiment& experiment_;
  int threads_;
  const Ranks& ranks_;
  bool keeps_whole_sets_;
  size_t cache_bytes_;
  bool is_streaming_ = false;
  /// By component, with the images themselves under "".
  std::map<std::string, Source> sources_;
  UnreadableImages& unreadable_main_;
  UnreadableImages* unreadable_side_;
  Sampler sampler_;
  /// The image in each row of the sources' batches.
  std::vector<int64_t> indices_;
  HostTensor draws_;
  NamedTensors plugin_inputs_;
  int64_t step_ahead_ = -1;
  /// Last, so that it is waited for before anything that it uses goes.
  std::future<void> reading_ahead_;
};

}  // namespace sidelight
