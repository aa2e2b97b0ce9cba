#include "data/sampling/sampler.hpp"

#include "base/error.hpp"
#include "base/random.hpp"

namespace sidelight {

Sampler::Sampler(uint64_t seed, BatchLayout layout, int64_t main_count, int64_t side_count)
    : seed_(seed), layout_(layout), main_{"main order", main_count}, side_{"side order", side_count} {
  if (layout.main_rows < 1 || layout.side_rows < 0) {
    throw InputError(
        "a batch cannot have {} main and {} side rows; change train.batch_size or data.side.ratio",
        layout.main_rows, layout.side_rows);
  }
  if (main_count < layout.main_rows) {
    throw InputError("data.main has {} images, but each batch takes {}; lower train.batch_size", main_count,
                     layout.main_rows);
  }
  if (layout.side_rows > 0 && side_count < 1) {
    throw InputError("data.side has no images, but each batch takes {}", layout.side_rows);
  }
}

std::vector<int64_t> Sampler::indices(int64_t step) {
  std::vector<int64_t> batch;
  batch.reserve(layout_.rows());
  const int64_t epoch = step / steps_per_epoch();
  const int64_t start = step % steps_per_epoch() * layout_.main_rows;
  for (int64_t row = 0; row < layout_.main_rows; ++row) {
    batch.push_back(index_at(main_, epoch, start + row));
  }
  for (int64_t row = 0; row < layout_.side_rows; ++row) {
    const int64_t drawn_before = step * layout_.side_rows + row;
    batch.push_back(index_at(side_, drawn_before / side_.count, drawn_before % side_.count));
  }
  return batch;
}

int64_t Sampler::index_at(Shuffle& shuffle, int64_t pass, int64_t position) const {
  if (shuffle.pass != pass) {
    shuffle.order = Random(seed_, shuffle.stream, pass).permutation(shuffle.count);
    shuffle.pass = pass;
  }
  return shuffle.order[position];
}

}  // namespace sidelight
