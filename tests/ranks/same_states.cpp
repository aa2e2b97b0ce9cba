#include "same_states.hpp"

#include <catch2/catch_test_macros.hpp>

#include "formats/safetensors.hpp"
#include "support/computation.hpp"

namespace sidelight::testing {
namespace {

/// Relative to the larger of 1 and the expected magnitude.
double difference(const Numbers& got, const Numbers& expected) {
  return largest_difference(got, expected) / std::max(largest_magnitude(expected), 1.0);
}

}  // namespace

void check_states_and_metrics(const fs::path& run, const fs::path& expected, double bound) {
  const SafetensorsReader got(run / "checkpoint.safetensors");
  const SafetensorsReader want(expected / "checkpoint.safetensors");
  REQUIRE(got.types() == want.types());
  for (const auto& [name, type] : want.types()) {
    INFO(name);
    CHECK(difference(got.read(name).numbers(), want.read(name).numbers()) <= bound);
  }
  const auto lines = read_json_lines(run / "metrics.jsonl");
  const auto expected_lines = read_json_lines(expected / "metrics.jsonl");
  REQUIRE(lines.size() == expected_lines.size());
  for (size_t step = 0; step < lines.size(); ++step) {
    for (const auto& [name, value] : expected_lines[step].items()) {
      INFO(name << " at step " << step);
      CHECK(difference({lines[step].at(name).get<double>()}, {value.get<double>()}) <= bound);
    }
  }
}

}  // namespace sidelight::testing
