#pragma once

#include "eval/feature_cache.hpp"
#include "eval/features.hpp"

namespace sidelight {

/// The features of a whole set in the cache. They are found by the images' pixels, whatever their names,
/// labels and order.
class CachedSet {
 public:
  CachedSet(const DataSets& data, const std::string& set, int threads);

  /// The readable images, by their hashes. The order is the same however the set is listed.
  const Integers& rows() const { return rows_; }
  /// An image's place among the readable ones, in the set's own order.
  int64_t place_of(int64_t row) const { return places_[row]; }
  const std::shared_ptr<const ImageSet>& images() const { return images_; }

  std::optional<Encoded> load(const CacheKey& key, int64_t width) const;
  void store(const CacheKey& key, const Matrix& features);

 private:
  FeatureCache cache_;
  Integers rows_;
  Integers places_;
  std::vector<uint64_t> sorted_hashes_;
  std::shared_ptr<const ImageSet> images_;
};

/// As extract_features, through the cache.
Encoded encode_set(const DataSets& data, const std::string& set, const Plan& plan, const StateStore& states,
                   int threads);

}  // namespace sidelight
