// The automatic gamma, and keeping the side set clean.
#include <catch2/catch_test_macros.hpp>

#include "base/text.hpp"
#include "program.hpp"
#include "support/errors.hpp"
#include "tiny_methods.hpp"

namespace sidelight::testing {
namespace {

Words with_auto_gamma(const TinyProject& project, const std::string& run, const Words& more = {}) {
  Words words{
      "train", project.manifest(), "--out", project / run, "--set", "regularizer.side_information={}"};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

TEST_CASE("gamma is automatic by default, is logged, and survives a resume") {
  const TinyProject project;
  succeed(with_auto_gamma(project, "whole"));
  CHECK_THAT(read_file(project / "whole/manifest.toml"), says("gamma = \"auto\""));
  const std::vector<nlohmann::json> log = read_json_lines(project / "whole/metrics.jsonl");
  CHECK(log.front()["gamma"] == 0);
  const double gamma = log.back()["gamma"];
  CHECK(gamma > 0);
  CHECK(std::abs(log.back()["side_information"].get<double>() / log.back()["divergence"].get<double>() +
                 gamma) < 1e-5 * gamma);

  succeed(with_auto_gamma(project, "paused", {"--stop-at", "7"}));
  succeed(with_auto_gamma(project, "paused"));
  check_same_run(project / "whole", project / "paused");
}

TEST_CASE("the automatic gamma grows with the method's loss and with the balance") {
  const TinyProject project;
  const auto last_gamma = [&](const std::string& run, const std::string& setting) {
    succeed(with_auto_gamma(project, run, {"--set", "optimiser.learning_rate=0", "--set", setting}));
    return read_json_lines(project / run / "metrics.jsonl").back()["gamma"].get<double>();
  };
  const double usual = last_gamma("usual", "method.scale=0.1");
  CHECK(std::abs(last_gamma("scaled", "method.scale=0.8") / usual - 8) < 1e-3);
  CHECK(std::abs(last_gamma("gentle", "regularizer.side_information.balance=25") / usual - 0.25) < 1e-4);
}

TEST_CASE("a method that the usual balance would harm suggests its own") {
  const TinyProject project;
  const auto manifest_of = [&](const std::string& method) {
    project.write(method + ".toml", manifest_text(method, "resnet", /*has_side=*/true));
    succeed({"train", project / (method + ".toml"), "--out", project / method, "--set=optimiser.name=adamw",
             "--stop-at=0"});
    return read_file(project / method / "manifest.toml");
  };
  CHECK_THAT(manifest_of("vicreg"), says("balance = 100.0\n"));
  CHECK_THAT(manifest_of("corinfomax"), says("balance = 10.0\n"));
  CHECK_THAT(manifest_of("supervised"), says("balance = 3.0\n"));
}

TEST_CASE("audit puts planted main images first, and its lines exclude them") {
  const TinyProject project;
  project.write_image("side/=planted.png", 190);
  project.write_image("side/planted, too.png", 60);
  succeed(train_words(project, "run"));
  succeed({"audit", project / "run"});
  const std::vector<std::string> lines = split(read_file(project / "run/audit.csv"), '\n');
  REQUIRE(lines.size() == 15);
  CHECK(lines[0] == "image,score");
  CHECK_THAT(lines[1] + lines[2], says("'=planted.png") && says("planted, too.png"));
  CHECK(read_file(project / "run/audit.png").substr(1, 3) == "PNG");

  const auto excluding = [&](const std::string& value) {
    return Words{"check", project.manifest(), "--set", "data.side.exclude=" + value};
  };
  const fs::path suspects = project.write("suspects.csv", join({lines[0], lines[1], lines[2]}, "\n"));
  CHECK_THAT(succeed(excluding(suspects)), says("12 images, no labels"));
  CHECK_THAT(succeed(excluding("['03.png']")), says("13 images, no labels"));
  CHECK_THAT(refuse(excluding("['3.png']")), says("'3.png'") && says("like '00.png'"));
  CHECK_THAT(refuse(excluding(project / "run/audit.csv")), says("every image"));
}

TEST_CASE("with SGD too, gamma = auto gives the loss and gradient of the gamma that it logs") {
  const TinyProject project;
  const auto last_step = [&](const std::string& run, const std::string& weight) {
    succeed(train_words(project, run,
                        {"--set=optimiser={name='sgd', learning_rate=0}", "--set=train.epochs=1",
                         "--set=regularizer.side_information={hold=0, " + weight + "}"}));
    return read_json_lines(project / run / "metrics.jsonl").back();
  };
  const nlohmann::json automatic = last_step("auto", "gamma='auto', balance=10");
  const nlohmann::json fixed = last_step("fixed", "gamma=" + automatic["gamma"].dump());
  // At a rate of 0 both runs end on the same weights, batch and gamma.
  CHECK(std::abs(automatic["loss"].get<double>() / fixed["loss"].get<double>() - 1) < 1e-5);
  CHECK(std::abs(fixed["gradient_norm"].get<double>() / automatic["gradient_norm"].get<double>() - 1) < 1e-4);
}

}  // namespace
}  // namespace sidelight::testing
