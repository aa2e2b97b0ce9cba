// Whole runs, which take a minute or two each.
#include <catch2/catch_test_macros.hpp>

#include "program.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("on digits over CIFAR-10, side information beats the baseline and the untrained encoder") {
  for (const char* folder : {"cifar-10-batches-bin", "cifar-100-binary", "mnist"}) {
    real_data_or_skip(folder);
  }
  const ScratchFolder scratch;
  // On one thread, which wastes the least beside other tests.
  const auto transfer = [&](const std::string& variant) {
    succeed({"train", SIDELIGHT_SOURCE "/configs/cifar-small/" + variant + ".toml", "--out",
             scratch / variant, "--threads=1"});
    return read_json(scratch / variant / "results.json")["eval"]["c_to_u"];
  };
  const nlohmann::json side = transfer("side");
  // One seed, which varies by some points between processors. bench/effect.py holds three to the targets.
  CHECK(linear_accuracy(side) > linear_accuracy(transfer("baseline")) + 0.15);
  CHECK(linear_accuracy(side) > linear_accuracy(side["untrained"]) + 0.05);
}

}  // namespace
}  // namespace sidelight::testing
