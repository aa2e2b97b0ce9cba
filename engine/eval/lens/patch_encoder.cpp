#include "eval/lens/patch_encoder.hpp"

#include <algorithm>
#include <cstring>

#include "data/sets/image_part.hpp"

namespace sidelight {
namespace {

TensorType with_rows(TensorType type, int64_t rows) {
  type.shape[0] = rows;
  return type;
}

HostTensor one_row_of(const HostTensor& batch, int64_t row) {
  HostTensor one(with_rows(batch.type(), 1));
  std::memcpy(one.data(), batch.data() + row * one.type().bytes(), one.type().bytes());
  return one;
}

}  // namespace

PatchEncoder::PatchEncoder(const Experiment& experiment, const Compute& compute, const StateStore& states)
    : data_(experiment.data),
      threads_(compute.threads),
      encoder_(plan_on_whole_images(experiment, compute,
                                    [&](Tracer& tracer, const Tensor& images) {
                                      const Levels levels = trace_levels(tracer, experiment.model, images,
                                                                         Model::Mode::evaluation);
                                      tracer.output("features", levels.features);
                                      tracer.output("patches", levels.patches);
                                      widths_ = levels.widths;
                                    }),
               states) {}

const TensorType& PatchEncoder::output_type(const char* name) const {
  const Graph& graph = encoder_.plan().graph();
  return graph.types[graph.outputs.at(name)];
}

Levels PatchEncoder::trace_inputs(Tracer& tracer, int64_t rows) const {
  return {tracer.input("features", with_rows(output_type("features"), rows)),
          tracer.input("patches", with_rows(patches_type(), rows)), widths_};
}

void PatchEncoder::keep(const std::string& set, const Integers& rows) {
  for (const int64_t row : rows) {
    kept_[set].try_emplace(row);
  }
}

void PatchEncoder::visit(const std::string& set, const Integers& rows,
                         const std::function<void(const PatchBatch&)>& use) {
  auto& kept = kept_[set];
  Integers missing;
  PatchBatch batch;
  const auto use_batch = [&] {
    if (!batch.empty()) {
      use(batch);
      batch.clear();
    }
  };
  for (const int64_t row : rows) {
    if (kept.contains(row) && kept.at(row) != nullptr) {
      batch.push_back(kept.at(row));
    } else {
      missing.push_back(row);
    }
    if (std::ssize(batch) == batch_rows()) {
      use_batch();
    }
  }
  use_batch();

  UnreadableImages reader(select_images(data_.open(set), missing), 0, "a set that was readable before");
  encode_batches(encoder_, reader, threads_, {}, [&](int64_t first, const Integers& places) {
    const HostTensor features = encoder_.output("features");
    const HostTensor patches = encoder_.output("patches");
    for (const int64_t place : places) {
      const int64_t row = missing[first + place];
      batch.push_back(
          std::make_shared<ImagePatches>(row, one_row_of(features, place), one_row_of(patches, place)));
      if (kept.contains(row)) {
        kept.at(row) = batch.back();
      }
    }
    use_batch();
  });
}

void feed_patches(Executor& executor, const PatchBatch& batch) {
  const Graph& graph = executor.plan().graph();
  for (int64_t place = 0; place < graph.types[graph.inputs.at("patches")].shape[0]; ++place) {
    const ImagePatches& image = *batch[std::min(place, std::ssize(batch) - 1)];
    executor.set_rows("features", place, image.features, 1);
    executor.set_rows("patches", place, image.patches, 1);
  }
}

}  // namespace sidelight
