#include "eval/cached_set.hpp"

#include <algorithm>

namespace sidelight {

CachedSet::CachedSet(const DataSets& data, const std::string& set, int threads) {
  const std::vector<uint64_t> hashes = content_hashes(data, set, threads);
  const std::map<int64_t, std::string> unreadable = data.unreadable(set).reasons();
  for (int64_t row = 0; row < std::ssize(hashes); ++row) {
    places_.push_back(std::ssize(rows_));
    if (!unreadable.contains(row)) {
      rows_.push_back(row);
    }
  }
  std::ranges::stable_sort(rows_, {}, [&](int64_t row) { return hashes[row]; });
  for (const int64_t row : rows_) {
    sorted_hashes_.push_back(hashes[row]);
  }
  images_ = data.unreadable(set).readable_part();
}

std::optional<Encoded> CachedSet::load(const CacheKey& key, int64_t width) const {
  const int64_t count = std::ssize(rows_);
  const auto stored = cache_.load(key.with(sorted_hashes_), {{"features", {DType::f32, {count, width}}}});
  if (!stored) {
    return std::nullopt;
  }
  Matrix features{count, width, std::vector<float>(count * width)};
  for (int64_t rank = 0; rank < count; ++rank) {
    std::ranges::copy(stored->at("features").as<float>().subspan(rank * width, width),
                      features.row(place_of(rows_[rank])).begin());
  }
  return Encoded{images_, std::move(features)};
}

void CachedSet::store(const CacheKey& key, const Matrix& features) {
  if (features.rows != std::ssize(rows_) || !cache_.has_room_for(features.values.size() * sizeof(float))) {
    return;
  }
  Integers places;
  for (const int64_t row : rows_) {
    places.push_back(place_of(row));
  }
  cache_.store(key.with(sorted_hashes_), {{"features", features.select(places).to_tensor(DType::f32)}});
}

Encoded encode_set(const DataSets& data, const std::string& set, const Plan& plan, const StateStore& states,
                   int threads) {
  CachedSet cached(data, set, threads);
  const CacheKey key = CacheKey::of(plan, states, threads);
  if (std::optional<Encoded> known = cached.load(key, output_shape(plan, "features")[1])) {
    return std::move(*known);
  }
  Executor encoder(plan, states);
  Matrix features = extract_features(encoder, data.unreadable(set), threads);
  cached.store(key, features);
  return {data.unreadable(set).readable_part(), std::move(features)};
}

}  // namespace sidelight
