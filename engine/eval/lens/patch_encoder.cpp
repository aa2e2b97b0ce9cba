#include "eval/lens/patch_encoder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/context.hpp"
#include "base/work_progress.hpp"
#include "data/sets/image_part.hpp"

namespace sidelight {
namespace {

TensorType with_rows(TensorType type, int64_t rows) {
  type.shape[0] = rows;
  return type;
}

HostTensor one_row_of(const HostTensor& batch, int64_t row, const TensorType& type) {
  HostTensor one(type);
  std::memcpy(one.data(), batch.data() + row * type.bytes(), type.bytes());
  return one;
}

}  // namespace

Plan plan_patches(const Experiment& experiment, const Compute& compute, int64_t most_rows, Integers* widths) {
  const auto trace = [&](Tracer& tracer, const Tensor& images) {
    const Levels levels = trace_levels(tracer, experiment.model, images, Model::Mode::evaluation);
    tracer.output("features", levels.features);
    tracer.output("patches", reshape(levels.patches, {images.size(0), levels.grid[0], levels.grid[1], -1}));
    if (widths != nullptr) {
      *widths = levels.widths;
    }
  };
  return plan_on_whole_images(experiment, compute, trace, most_rows);
}

PatchEncoder::PatchEncoder(const Experiment& experiment, const Compute& compute, const StateStore& states)
    : data_(experiment.data),
      threads_(compute.threads),
      encoder_(plan_patches(experiment, compute, INT64_MAX, &widths_), states),
      key_(CacheKey::of(encoder_.plan(), states, threads_)) {}

const TensorType& PatchEncoder::output_type(const char* name) const {
  const Graph& graph = encoder_.plan().graph();
  return graph.types[graph.outputs.at(name)];
}

TensorTypes PatchEncoder::types_of_one() const {
  const Shape shape = grid();
  return {{"features", with_rows(output_type("features"), 1)},
          {"patches", {patches_type().dtype, {1, shape[0] * shape[1], shape[2]}}}};
}

Levels PatchEncoder::trace_inputs(Tracer& tracer, int64_t rows) const {
  const auto input = [&](const char* name) {
    return tracer.input(name, with_rows(types_of_one().at(name), rows));
  };
  return {input("features"), input("patches"), widths_, {grid()[0], grid()[1]}};
}

void PatchEncoder::keep(const std::string& set, const Integers& rows) {
  for (const int64_t row : rows) {
    kept_[set].try_emplace(row);
  }
}

PatchBatch PatchEncoder::encode(const std::string& set, const Integers& rows) {
  const TensorTypes types = types_of_one();
  PatchBatch images;
  UnreadableImages reader(select_images(data_.open(set), rows), 0, "a set that was readable before");
  encode_batches(encoder_, reader, threads_, {}, [&](int64_t first, const Integers& places) {
    const HostTensor features = encoder_.output("features");
    const HostTensor patches = encoder_.output("patches");
    for (const int64_t place : places) {
      images.push_back(std::make_shared<ImagePatches>(rows[first + place],
                                                      one_row_of(features, place, types.at("features")),
                                                      one_row_of(patches, place, types.at("patches"))));
    }
  });
  return images;
}

void PatchEncoder::visit(const std::string& set, const Integers& rows,
                         const std::function<void(const PatchBatch&)>& use) {
  // Each image is a file of the cache.
  constexpr size_t most_cached_images = 20'000;
  const std::vector<uint64_t> hashes = content_hashes(data_, set, threads_);
  const bool is_cached =
      hashes.size() <= most_cached_images && cache_.has_room_for(hashes.size() * bytes_per_image());
  auto& kept = kept_[set];
  const auto find = [&](int64_t row) -> std::shared_ptr<const ImagePatches> {
    if (kept.contains(row) && kept.at(row) != nullptr) {
      return kept.at(row);
    }
    std::optional<NamedTensors> stored =
        is_cached ? cache_.load(key_.with(hashes[row]), types_of_one()) : std::nullopt;
    return stored ? std::make_shared<ImagePatches>(row, std::move(stored->at("features")),
                                                   std::move(stored->at("patches")))
                  : nullptr;
  };

  WorkProgress progress("Encoding data." + set, std::ssize(rows));
  // Null for each image that is missing, until enough of those have come up to fill the encoder's batch.
  PatchBatch waiting;
  Integers missing;
  for (size_t place = 0; place < rows.size(); ++place) {
    throw_if_stop_requested();
    if (waiting.emplace_back(find(rows[place])) == nullptr) {
      missing.push_back(rows[place]);
    }
    const bool is_last = place + 1 == rows.size();
    if (!missing.empty() &&
        (is_last || std::ssize(missing) == batch_rows() || std::ssize(waiting) >= 8 * batch_rows())) {
      for (const auto& image : encode(set, std::exchange(missing, {}))) {
        *std::ranges::find(waiting, nullptr) = image;
        if (is_cached) {
          cache_.store(key_.with(hashes[image->row]),
                       {{"features", image->features}, {"patches", image->patches}});
        }
      }
    }
    while (missing.empty() && std::ssize(waiting) >= (is_last ? 1 : batch_rows())) {
      const PatchBatch batch(waiting.begin(), waiting.begin() + std::min(batch_rows(), std::ssize(waiting)));
      waiting.erase(waiting.begin(), waiting.begin() + std::ssize(batch));
      for (const auto& image : batch) {
        if (kept.contains(image->row)) {
          kept.at(image->row) = image;
        }
      }
      use(batch);
      progress.advance(std::ssize(batch));
    }
  }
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
