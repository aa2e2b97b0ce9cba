#pragma once

#include "eval/feature_cache.hpp"
#include "eval/features.hpp"
#include "lens/levels.hpp"

namespace sidelight {

/// The Levels of one image, as a batch of one.
struct ImagePatches {
  /// In its set.
  int64_t row;
  HostTensor features;
  HostTensor patches;
};

using PatchBatch = std::vector<std::shared_ptr<const ImagePatches>>;

/// A plan with the outputs `features`, and `patches` as [batch, rows, columns, all widths].
Plan plan_patches(const Experiment& experiment, const Compute& compute, int64_t most_rows = INT64_MAX,
                  Integers* widths = nullptr);

/// Encodes images once, so that any number of lenses or heads can be fitted on them and applied to them.
class PatchEncoder {
 public:
  PatchEncoder(const Experiment& experiment, const Compute& compute, const StateStore& states);

  /// The most images in a batch.
  int64_t batch_rows() const { return patches_type().shape[0]; }
  size_t bytes_per_image() const { return patches_type().bytes() / batch_rows(); }

  /// The rows, columns and width of an image's patches.
  Shape grid() const { return {patches_type().shape.begin() + 1, patches_type().shape.end()}; }
  int64_t features_width() const { return output_type("features").shape[1]; }
  /// Of this encoder with its weights.
  const CacheKey& key() const { return key_; }

  /// Inputs for another graph, with that many rows, which feed_patches sets.
  Levels trace_inputs(Tracer& tracer, int64_t rows) const;

  /// From now on those rows are encoded at most once, and stay in memory.
  void keep(const std::string& set, const Integers& rows);
  /// Gives each of the rows once, in their order and in full batches. They must be readable.
  void visit(const std::string& set, const Integers& rows, const std::function<void(const PatchBatch&)>& use);

 private:
  const TensorType& output_type(const char* name) const;
  const TensorType& patches_type() const { return output_type("patches"); }
  TensorTypes types_of_one() const;
  PatchBatch encode(const std::string& set, const Integers& rows);

  const DataSets& data_;
  int threads_;
  Integers widths_;
  Executor encoder_;
  CacheKey key_;
  FeatureCache cache_;
  /// By set and row. Null until the image has been encoded.
  std::map<std::string, std::map<int64_t, std::shared_ptr<const ImagePatches>>> kept_;
};

/// Sets those inputs. The last image fills any rows that are left.
void feed_patches(Executor& executor, const PatchBatch& batch);

}  // namespace sidelight
