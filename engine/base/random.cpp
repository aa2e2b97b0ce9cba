#include "base/random.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

namespace sidelight {
namespace {

constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;

// The output function of SplitMix64.
uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace

uint64_t stable_hash(std::string_view bytes, uint64_t start) {
  uint64_t hash = start;
  for (const unsigned char byte : bytes) {
    hash = (hash ^ byte) * 0x100000001b3;
  }
  return hash;
}

Random::Random(uint64_t seed, std::string_view stream, uint64_t step, uint64_t sample)
    : key_(stable_hash(stream)) {
  for (const uint64_t part : {seed, step, sample}) {
    key_ = mix(key_ + golden_ratio) ^ mix(part + golden_ratio);
  }
}

uint64_t Random::bits() {
  return mix(key_ + golden_ratio * ++counter_);
}

double Random::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

int64_t Random::below(int64_t count) {
  return static_cast<int64_t>(bits() % static_cast<uint64_t>(count));
}

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

std::vector<int64_t> Random::permutation(int64_t count) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  // std::shuffle differs between standard libraries.
  for (int64_t last = count - 1; last > 0; --last) {
    std::swap(order[last], order[below(last + 1)]);
  }
  return order;
}

}  // namespace sidelight
