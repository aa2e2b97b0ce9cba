// The `plugin` commands, and plugins that are broken or have rules of their own.
#include <catch2/catch_test_macros.hpp>

#include "base/shared_library.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

Outcome check_rules(const std::string& flaw) {
  return sidelight(
      {"plugin", "check", library_folder() / "test_plugins/rules_method.so", "--set", "method.flaw=" + flaw});
}

fs::path manifest_naming(const TinyProject& project, const std::string& method) {
  return project.write("own.toml", R"(
    data.main.path = "main"
    encoder = { plugin = "resnet", stages = [1], width = 4, stem = "cifar" }
    train = { epochs = 1, batch_size = 8 }
    method.plugin = ")" + method + '"');
}

TEST_CASE("a module can have its own loss and optimiser, and a rule after each update") {
  const TinyProject project;
  succeed({"train", manifest_naming(project, "rules"), "--out", project / "run"});
  const std::vector<nlohmann::json> log = read_json_lines(project / "run/metrics.jsonl");
  for (size_t step = 1; step < 3; ++step) {
    CHECK(std::abs(log.at(step)["head_length"].get<double>() - 4) < 1e-5);
    // SGD at 0.01 on a gradient of 2, to which the main loss would add 0.01.
    CHECK(std::abs(log[step - 1]["critic_bias"].get<double>() - log[step]["critic_bias"].get<double>() -
                   0.02) < 1e-6);
  }
}

TEST_CASE("plugin check passes a sound plugin, and one that waives a falling loss") {
  const Outcome sound = check_rules("none");
  CHECK_THAT(sound.output, says("All checks passed"));
  CHECK(sound.status == 0);
  CHECK_THAT(sound.output, says("can be trained only alone") && says("publishes no 'embedding'"));
  CHECK_THAT(check_rules("waived").output, says("waived: its weight rises") && says("All checks passed"));
}

TEST_CASE("plugin check finds partners for a shipped method that needs a large batch") {
  CHECK_THAT(succeed({"plugin", "check", library_folder() / "plugins/corinfomax.so"}), !says("warning"));
}

TEST_CASE("each of plugin check's checks fails a plugin with that flaw") {
  for (const auto& [flaw, failed] : {std::pair{"wrong gradient", "gradients\n"},
                                     {"cancels", "backends"},
                                     {"reads its process", "ranks, determinism, resume\n"},
                                     {"counts calls", "resume\n"},
                                     {"rises", "falling loss\n"}}) {
    const Outcome outcome = check_rules(flaw);
    INFO(flaw);
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.output.substr(outcome.output.find("rules_method.so failed: ")), says(failed));
  }
  CHECK_THAT(check_rules("crashes").output, says("rules_method.so could not be created"));
  CHECK_THAT(refuse({"plugin", "check", "absent.so"}), says("there is no file absent.so"));
}

TEST_CASE("a missing symbol and a missing library each get their own message") {
  const TinyProject project;
  CHECK_THAT(refuse({"check", manifest_naming(project, "lacks_symbol")}),
             says("lacks_symbol.so") && says("defined_elsewhere") && says("nothing defines"));
  CHECK_THAT(refuse({"check", manifest_naming(project, "lacks_library")}),
             says("lacks_library.so") && says("libelsewhere.so") && says("library that is missing"));
}

TEST_CASE("plugin list shows options with their defaults and help, and names the files that are broken") {
  const TinyProject project;
  CHECK_THAT(succeed({"plugin", "list"}), says("method rules") && says("flaw = \"none\"") &&
                                              says("What to do wrong") && says("encoder vit") &&
                                              says("gamma = \"auto\"") &&
                                              says("crashes_on_load.so cannot be used"));
  CHECK_THAT(succeed({"plugin", "list", "rules"}), !says("encoder vit"));
  CHECK_THAT(refuse({"plugin", "list", "simclear"}), says("did you mean 'simclr'"));
}

TEST_CASE("plugin new refuses a name that is odd or taken") {
  CHECK_THAT(refuse({"plugin", "new", "method", "../mine"}), says("cannot be a plugin's name"));
  CHECK_THAT(refuse({"plugin", "new", "encoder", "vit"}), says("vit.so is the encoder 'vit' already"));
}

}  // namespace
}  // namespace sidelight::testing
