// train --debug and --dump.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

Words train_roots(const TinyProject& project, const std::string& run, const Words& more) {
  const fs::path manifest = project.write("roots.toml", R"(
    data.main.path = "main"
    data.side = { path = "side", ratio = 0.25 }
    encoder = { plugin = "resnet", stages = [1], width = 4 }
    method.plugin = "roots"
    regularizer.side_information.gamma = "auto"
    train.batch_size = 8)");
  Words words{"train", manifest, "--out", project / run, "--stop-at=2"};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string place_in_roots(const std::string& comment) {
  const std::string source = read_file(SIDELIGHT_SOURCE "/tests/plugins/roots_method.cpp");
  return fmt::format("roots_method.cpp:{}",
                     std::ranges::count(source.substr(0, source.find(comment)), '\n') + 1);
}

std::vector<float> dumped_numbers(const fs::path& file, const std::string& shape) {
  const std::string bytes = read_file(file);
  constexpr size_t header = 128;
  CHECK_THAT(bytes.substr(10, header - 10), says("'<f4'") && says("'shape': " + shape));
  std::vector<float> numbers((bytes.size() - header) / sizeof(float));
  std::memcpy(numbers.data(), &bytes[header], bytes.size() - header);
  return numbers;
}

TEST_CASE("`--debug` blames the line whose gradient spoils the step, and not the regularizer that meets it") {
  const TinyProject project;
  const bool has_lines = Process("sh", {"-c", "command -v addr2line"}).wait().status == 0;
  for (const auto& [fault, comment] :
       {std::pair{"zero", "The root of zero"}, {"tiny", "The root of nearly"}}) {
    const Outcome outcome =
        sidelight(train_roots(project, fault, {"--debug", fmt::format("--set=method.fault={}", fault)}));
    CHECK(outcome.status == 3);
    CHECK_THAT(outcome.output, says("the gradient of the sqrt that the method roots") &&
                                   says(has_lines ? place_in_roots(comment) : "install addr2line") &&
                                   !says("{site"));
  }
}

TEST_CASE("`--dump` writes tensors and their gradients, and leaves the run as it is") {
  const TinyProject project;
  succeed(train_roots(project, "plain", {}));
  succeed(train_roots(project, "run", {"--dump=embedding", "--dump=loss", "--dump=encoder.conv1.weight"}));
  for (const char* file : {"encoder.safetensors", "metrics.jsonl"}) {
    CHECK((read_file(project / "run" / file) == read_file(project / "plain" / file)));
  }
  CHECK(dumped_numbers(project / "run/dump/loss.npy", "()").at(0) ==
        read_json_lines(project / "run/metrics.jsonl").back().at("loss").get<float>());
  CHECK(fs::exists(project / "run/dump/encoder.conv1.weight.grad.npy"));

  succeed(train_roots(project, "alone", {"--dump=embedding", "--set=regularizer.side_information.gamma=0"}));
  const auto first = dumped_numbers(project / "alone/dump/embedding.0.npy", "(8, 4)");
  const auto second = dumped_numbers(project / "alone/dump/embedding.1.npy", "(8, 4)");
  const auto gradient = dumped_numbers(project / "alone/dump/embedding.1.grad.npy", "(8, 4)");
  REQUIRE(gradient.size() == 32);
  for (size_t index = 0; index < gradient.size(); ++index) {
    CHECK(std::abs(gradient[index] - 2 * (second[index] - first[index])) < 1e-5);
  }

  CHECK(sidelight(train_roots(project, "spoilt", {"--dump=encoder", "--set=method.fault=zero"})).status == 3);
  CHECK_FALSE(std::isfinite(dumped_numbers(project / "spoilt/dump/encoder.0.grad.npy", "(8, 4)").at(0)));
  CHECK_THAT(refuse(train_roots(project, "wrong", {"--dump=embeding"})), says("'embedding'"));
}

}  // namespace
}  // namespace sidelight::testing
