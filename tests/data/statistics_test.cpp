#include <catch2/catch_test_macros.hpp>

#include <cmath>

#include "data/sets/data_source.hpp"
#include "data/sets/statistics.hpp"
#include "formats/png.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("channel statistics and the fingerprint follow the pixels") {
  const ScratchFolder scratch;
  const auto write_pixel = [&](const char* name, const std::vector<uint8_t>& colour) {
    write_png(scratch / name, {1, 1, 3}, colour);
  };
  const auto open = [&] { return open_image_set({.path = scratch.path()}, std::nullopt); };
  write_pixel("a.png", {0, 51, 102});
  write_pixel("b.png", {255, 51, 204});

  const ChannelStatistics statistics = measure_channels(*open(), 2);
  const std::vector<double> mean{0.5, 0.2, 0.6};
  const std::vector<double> deviation{0.5, 1, 0.2};
  for (size_t channel = 0; channel < 3; ++channel) {
    CHECK(std::abs(statistics.mean.at(channel) - mean[channel]) < 1e-12);
    CHECK(std::abs(statistics.deviation.at(channel) - deviation[channel]) < 1e-12);
  }

  const uint64_t before = fingerprint(*open());
  CHECK(fingerprint(*open()) == before);
  write_pixel("b.png", {255, 51, 205});
  CHECK(fingerprint(*open()) != before);
}

}  // namespace
}  // namespace sidelight::testing
