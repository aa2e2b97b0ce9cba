#pragma once

#include "eval/features.hpp"
#include "eval/lens/levels.hpp"

namespace sidelight {

/// The Levels of one image, as a batch of one.
struct ImagePatches {
  /// In its set.
  int64_t row;
  HostTensor features;
  HostTensor patches;
};

using PatchBatch = std::vector<std::shared_ptr<const ImagePatches>>;

/// Encodes images once, so that any number of lenses can be fitted on them and applied to them.
class PatchEncoder {
 public:
  PatchEncoder(const Experiment& experiment, const Compute& compute, const StateStore& states);

  /// The most images in a batch.
  int64_t batch_rows() const { return patches_type().shape[0]; }
  size_t bytes_per_image() const { return patches_type().bytes() / batch_rows(); }

  /// Inputs for another graph, with that many rows, which feed_patches sets.
  Levels trace_inputs(Tracer& tracer, int64_t rows) const;

  /// From now on those rows are encoded at most once, and stay in memory.
  void keep(const std::string& set, const Integers& rows);
  /// Gives each of the rows once, in any order. They must be readable.
  void visit(const std::string& set, const Integers& rows, const std::function<void(const PatchBatch&)>& use);

 private:
  const TensorType& output_type(const char* name) const;
  const TensorType& patches_type() const { return output_type("patches"); }

  const DataSets& data_;
  int threads_;
  Integers widths_;
  Executor encoder_;
  /// By set and row. Null until the image has been encoded.
  std::map<std::string, std::map<int64_t, std::shared_ptr<const ImagePatches>>> kept_;
};

/// Sets those inputs. The last image fills any rows that are left.
void feed_patches(Executor& executor, const PatchBatch& batch);

}  // namespace sidelight
