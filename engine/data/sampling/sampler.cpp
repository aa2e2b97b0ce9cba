#include "data/sampling/sampler.hpp"

#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "base/random.hpp"

namespace sidelight {
namespace {

/// Systematic sampling: the weights are laid end to end in that order, and picked at even spaces. So an image
/// repeats no more than its weight demands.
std::vector<int64_t> pick_by_weight(const std::vector<int64_t>& order, const std::vector<double>& weights,
                                    Random& random) {
  const int64_t count = std::ssize(order);
  const double space = std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(count);
  const std::vector<int64_t> places = random.permutation(count);
  const double offset = random.uniform();
  std::vector<int64_t> picked(count);
  auto next = order.begin();
  int64_t image = 0;
  double reached = 0;
  for (int64_t pick = 0; pick < count; ++pick) {
    for (; next != order.end() && reached <= (static_cast<double>(pick) + offset) * space; ++next) {
      reached += weights[*next];
      image = weights[*next] > 0 ? *next : image;
    }
    picked[places[pick]] = image;
  }
  return picked;
}

}  // namespace

Sampler::Sampler(uint64_t seed, BatchLayout layout, int64_t main_count, int64_t side_count,
                 std::vector<double> main_weights)
    : seed_(seed),
      layout_(layout),
      main_{"main order", main_count, std::move(main_weights)},
      side_{"side order", side_count} {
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
    Random random(seed_, shuffle.stream, pass);
    shuffle.order = random.permutation(shuffle.count);
    if (!shuffle.weights.empty()) {
      shuffle.order = pick_by_weight(shuffle.order, shuffle.weights, random);
    }
    shuffle.pass = pass;
  }
  return shuffle.order[position];
}

}  // namespace sidelight
