#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace sidelight {

/// Every batch has the same number of rows from each set.
struct BatchLayout {
  int64_t main_rows = 0, side_rows = 0;

  int64_t rows() const { return main_rows + side_rows; }
  int64_t steps_per_epoch(int64_t main_count) const { return main_count / main_rows; }
};

/// Chooses the images of each batch. A batch depends only on the seed and its step, so a run resumes with
/// nothing saved. An epoch is one shuffled pass over the main set, less what does not fill a batch. Side
/// rows come from an endless stream that ignores epochs and is reshuffled at each pass over the side set.
class Sampler {
 public:
  /// Throws InputError if the sets cannot fill a batch. The side set may be smaller than its rows.
  /// With a weight for each main image, an epoch keeps its length, and has each image as often as its share
  /// of the weights says, rounded up or down at random.
  Sampler(uint64_t seed, BatchLayout layout, int64_t main_count, int64_t side_count,
          std::vector<double> main_weights = {});

  int64_t steps_per_epoch() const { return layout_.steps_per_epoch(main_.count); }
  /// Main rows first, then side rows; each is an index into its own set. Steps may come in any order, but
  /// consecutive ones are cheapest. Not for several threads at once.
  std::vector<int64_t> indices(int64_t step);

 private:
  /// A set, with its order in the pass that was last asked for.
  struct Shuffle {
    std::string_view stream;
    int64_t count;
    std::vector<double> weights{};
    int64_t pass = -1;
    std::vector<int64_t> order{};
  };

  int64_t index_at(Shuffle& shuffle, int64_t pass, int64_t position) const;

  uint64_t seed_;
  BatchLayout layout_;
  Shuffle main_;
  Shuffle side_;
};

}  // namespace sidelight
