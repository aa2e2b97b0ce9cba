#include "data/catalogue/contamination.hpp"

#include <cmath>

#include "base/random.hpp"
#include "data/sets/derived_set.hpp"

namespace sidelight {
namespace {

// Not the run's seed: every run must see the same data set.
constexpr uint64_t contamination_seed = 0;

class ContaminatedSet : public DerivedSet {
 public:
  ContaminatedSet(std::shared_ptr<const ImageSet> clean, std::shared_ptr<const ImageSet> replacements,
                  int64_t count, double share)
      : DerivedSet(std::move(clean)),
        replacements_(std::move(replacements)),
        ranks_(Random(contamination_seed, "contamination").permutation(count)),
        replaced_count_(std::llround(share * static_cast<double>(count))) {}

  int64_t size() const override { return std::ssize(ranks_); }
  void read(int64_t index, std::span<uint8_t> pixels) const override { set_of(index).read(index, pixels); }
  std::string name(int64_t index) const override { return set_of(index).name(index); }

 private:
  const ImageSet& set_of(int64_t index) const {
    return ranks_[index] < replaced_count_ ? *replacements_ : source();
  }

  std::shared_ptr<const ImageSet> replacements_;
  /// Each image's place in the order of replacement.
  std::vector<int64_t> ranks_;
  int64_t replaced_count_;
};

}  // namespace

std::shared_ptr<const ImageSet> contaminate(std::shared_ptr<const ImageSet> clean,
                                            std::shared_ptr<const ImageSet> replacements, int64_t count,
                                            double share) {
  return std::make_shared<ContaminatedSet>(std::move(clean), std::move(replacements), count, share);
}

}  // namespace sidelight
