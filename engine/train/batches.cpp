#include "train/batches.hpp"

#include <fmt/format.h>

#include "base/parallel.hpp"

namespace sidelight {
namespace {

constexpr size_t most_resident_bytes = size_t{2} << 30;

}  // namespace

Batches::Batches(const Experiment& experiment, int threads)
    : experiment_(experiment),
      main_(load("main", threads)),
      side_(experiment.train.batch.side_rows > 0 ? load("side", threads) : nullptr),
      sampler_(experiment.seed, experiment.train.batch, main_->size(), side_ ? side_->size() : 0),
      images_(images_type(experiment.train.batch.rows(), experiment.data.shape())),
      draws_(draws_type(experiment.train.batch.rows())) {}

std::shared_ptr<const ImageSet> Batches::load(const std::string& name, int threads) {
  const std::shared_ptr<const ImageSet> stored = experiment_.data.open(name);
  std::shared_ptr<const ImageSet> set = keep_in_memory(stored, most_resident_bytes, threads);
  if (set == stored) {
    reading_threads_ = threads;
  } else {
    check_readable(*set, 1);
  }
  return set;
}

std::string Batches::fingerprint() const {
  return fmt::format("{:016x}-{:016x}", sidelight::fingerprint(*main_),
                     side_ ? sidelight::fingerprint(*side_) : 0);
}

void Batches::feed(int64_t step, Executor& executor) {
  const BatchLayout layout = experiment_.train.batch;
  const ImageShape shape = experiment_.data.shape();
  const std::vector<int64_t> indices = sampler_.indices(step);
  for_each_index(layout.rows(), reading_threads_, [&](int64_t row) {
    const ImageSet& set = row < layout.main_rows ? *main_ : *side_;
    set.read(indices[row], images_.as<uint8_t>().subspan(row * shape.bytes(), shape.bytes()));
  });
  executor.set_input(images_input, images_);

  for (size_t view = 0; view < experiment_.views.size(); ++view) {
    const std::string name = draws_input(view);
    for (int64_t row = 0; row < layout.rows(); ++row) {
      Random random(experiment_.seed, name, step, row);
      draws_.as<AugmentDraw>()[row] = draw_augmentation(experiment_.views[view], shape, random);
    }
    executor.set_input(name, draws_);
  }
}

}  // namespace sidelight
