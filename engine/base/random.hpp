#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace sidelight {

/// A stable 64-bit hash (FNV-1a), the same on every machine. `start` chains several pieces.
uint64_t stable_hash(std::string_view bytes, uint64_t start = 0xcbf29ce484222325);

/// Counter-based random numbers: the sequence depends on the four keys alone, so nothing needs saving to
/// resume, and the order in which threads or ranks draw does not matter.
class Random {
 public:
  Random(uint64_t seed, std::string_view stream, uint64_t step = 0, uint64_t sample = 0);

  uint64_t bits();
  /// In [low, high).
  double uniform(double low = 0, double high = 1);
  /// In [0, count).
  int64_t below(int64_t count);
  bool chance(double probability) { return uniform() < probability; }
  double normal();
  /// 0 to count - 1, shuffled.
  std::vector<int64_t> permutation(int64_t count);

 private:
  uint64_t key_;
  uint64_t counter_ = 0;
};

}  // namespace sidelight
