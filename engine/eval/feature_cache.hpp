// What encoders and lenses have given before, kept on the disk. It changes no result, only the time taken.
#pragma once

#include <optional>

#include "experiment/experiment.hpp"
#include "formats/safetensors.hpp"
#include "runtime/plan.hpp"

namespace sidelight {

/// A hash of all that an entry depends on.
class CacheKey {
 public:
  /// The plan's ops, the states that it reads, the device and this build.
  static CacheKey of(const Plan& plan, const StateStore& states, int threads);

  CacheKey with(std::string_view bytes) const;
  CacheKey with(std::span<const uint64_t> numbers) const;
  CacheKey with(uint64_t number) const { return with(std::span(&number, 1)); }
  std::string name() const;

 private:
  uint64_t hash_ = 0;
};

/// A hash of each image's pixels. Unlike DataSets::pixel_hashes, it tells images of one colour apart.
std::vector<uint64_t> content_hashes(const DataSets& data, const std::string& set, int threads);

/// Whatever cannot be read or written is simply not cached. The entries that were used longest ago make room.
class FeatureCache {
 public:
  /// Throws InputError if $SIDELIGHT_FEATURE_CACHE_MIB is not a number.
  FeatureCache();

  /// False for so much that it would push out its own start.
  bool has_room_for(size_t bytes) const { return bytes <= limit_ / 2; }
  std::optional<NamedTensors> load(const CacheKey& key, const TensorTypes& types) const;
  void store(const CacheKey& key, const NamedTensors& tensors);

 private:
  void make_room(size_t bytes);

  fs::path folder_;
  size_t limit_ = 0;
  /// Counted at the first store.
  std::optional<size_t> used_;
};

}  // namespace sidelight
