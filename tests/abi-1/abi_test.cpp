#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

using Catch::Approx;

struct FirstProject : TinyProject {
  ScopedVariable plugins{"SIDELIGHT_PLUGINS", SIDELIGHT_FIRST_PLUGINS};

  FirstProject() {
    if (std::string_view(SIDELIGHT_FIRST_PLUGINS).empty()) {
      SKIP("the commit of release 1.0.0 is not in this checkout");
    }
    write("first.toml", R"(
      data.main.path = "main"
      data.side = { path = "side", ratio = 0.25 }
      encoder.plugin = "first_encoder"
      method.plugin = "first_method"
      train = { epochs = 2, batch_size = 8 }
      [regularizer.first_regularizer]
      [regularizer.side_information]
    )");
  }

  Words train(const std::string& run, const std::string& override) const {
    return {"train", path() / "first.toml", "--out", path() / run, "--set", override};
  }
};

TEST_CASE("plugins built against the first release's headers train, and each op means what it meant") {
  const FirstProject project;
  succeed(project.train("run", "encoder.width=5"));
  const std::vector<nlohmann::json> steps = read_json_lines(project.path() / "run/metrics.jsonl");
  const nlohmann::json& last = steps.back();

  const std::map<std::string, double> expected{
      {"steps", steps.size()}, {"width", 8},        {"half_done", 0.5},     {"classifier_length", 1},
      {"arithmetic", 1234},    {"functions", 1234}, {"clamp", 11},          {"gelu", 12},
      {"equal", 1001},         {"identity", 1001},  {"concat", 2747},       {"gather", 2143},
      {"scatter_add", 2143},   {"sum", 46},         {"softmax", 1234},      {"log_softmax", 1234},
      {"matmul", 8172},        {"linear", 6235},    {"log_determinant", 4}, {"conv2d", 30},
      {"max_pool2d", 4},       {"batch_norm", 22},  {"layer_norm", 202},    {"attention", 2323},
      {"surrogate", 3333}};
  for (const auto& [name, value] : expected) {
    CAPTURE(name);
    CHECK(last.at(name).get<double>() == Approx(value).margin(0.01));
  }
  CHECK(last.at("pull").get<double>() > 0);
  CHECK(last.at("side_information").get<double>() < 0);

  succeed(project.train("from weights",
                        "encoder.weights=" + (project.path() / "run/encoder.safetensors").string()));
  CHECK_THAT(read_file(project.path() / "from weights/manifest.toml"), says("width = 5"));
  CHECK_THAT(refuse(project.train("odd", "method.width=3")), says("method.width must be even"));
}

TEST_CASE("the lens refuses an encoder that gives nothing but features, before any training") {
  const FirstProject project;
  CHECK_THAT(refuse(project.train("run", "lens.finder=true")), says("'levels', 'tokens' or 'map'"));
  CHECK_FALSE(fs::exists(project.path() / "run/metrics.jsonl"));
}

}  // namespace
}  // namespace sidelight::testing
