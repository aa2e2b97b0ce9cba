#pragma once

#include "experiment/compute.hpp"
#include "experiment/experiment.hpp"
#include "runtime/executor.hpp"

namespace sidelight {

/// Float32 numbers, a row a sample.
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> values;

  std::span<float> row(int64_t index) { return std::span(values).subspan(index * columns, columns); }
  std::span<const float> row(int64_t index) const {
    return std::span(values).subspan(index * columns, columns);
  }

  /// The rows from `first` on, cut or padded with zeros to `count`.
  HostTensor to_tensor(DType real, int64_t first, int64_t count) const;
  HostTensor to_tensor(DType real) const { return to_tensor(real, 0, rows); }

  /// Those rows, in that order.
  Matrix select(std::span<const int64_t> chosen) const;
};

/// Scales each row to length 1.
Matrix unit_rows(Matrix matrix);

/// What a run gives for normalised images: the encoder's features, through the lens if there is one.
Tensor trace_run_features(Tracer& tracer, const Experiment& experiment, const Tensor& images,
                          Model::Mode mode);

/// Traces the outputs of a plan from normalised images.
using TraceOutputs = std::function<void(Tracer& tracer, const Tensor& images)>;
/// On whole, unaugmented images at the size of the first view, in batches that fit the memory.
Plan plan_on_whole_images(const Experiment& experiment, const Compute& compute, const TraceOutputs& trace,
                          int64_t most_rows = INT64_MAX);
/// Such a plan of trace_run_features. With a lens it also has the outputs `plain` and `unlike_side`.
Plan plan_features(const Experiment& experiment, const Compute& compute, int64_t most_rows = INT64_MAX);
/// The same without the lens.
Plan plan_plain_features(const Experiment& experiment, const Compute& compute);

Shape output_shape(const Plan& plan, const std::string& name);

/// How the image of that index is augmented. If empty, images stay whole.
using DrawFor = std::function<AugmentDraw(int64_t index)>;

/// Runs such a plan on each batch of a set. Then `use` gets the index of the batch's first image, and the
/// rows of the batch that hold a readable one. Throws Diverged if their `features` are not finite.
void encode_batches(Executor& encoder, UnreadableImages& reader, int threads, const DrawFor& draw,
                    const std::function<void(int64_t first, const Integers& rows)>& use);

/// The features of each image that is in `reader.readable_part()` afterwards, from an executor of
/// plan_features.
Matrix extract_features(Executor& encoder, UnreadableImages& reader, int threads, const DrawFor& draw = {});

/// The same for each of those outputs, with all of an image's numbers as one row.
std::map<std::string, Matrix> extract_outputs(Executor& encoder, UnreadableImages& reader, int threads,
                                              const std::vector<std::string>& names,
                                              const DrawFor& draw = {});

/// The same for images that are known to be readable.
Matrix extract_features(Executor& encoder, std::shared_ptr<const ImageSet> images, int threads,
                        const DrawFor& draw = {});

/// Images, each with its row of features.
struct Encoded {
  std::shared_ptr<const ImageSet> images;
  Matrix features;

  Encoded select(const Integers& rows) const;
  /// Those that sample_images() would choose.
  Encoded sample(int64_t count) const;
};

/// At most `count` of a set's readable images, always the same ones, in their order.
std::shared_ptr<const ImageSet> sample_images(UnreadableImages& reader, int64_t count, int threads);

/// Those of sample_images().
Encoded encode_sample(Executor& encoder, UnreadableImages& reader, int64_t count, int threads);

}  // namespace sidelight
