// What the golden vectors and the peers do not show of the encoders: masks, defaults, noise and refusals.
#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>

#include "experiment/experiment.hpp"
#include "program.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

const std::string three_block_vit = "plugin = 'vit', width = 8, heads = 2, depth = 3, patch = 4";
const std::string small_convnext = "plugin = 'convnext', stages = [1, 2], widths = [4, 8], patch = 2";

Manifest manifest_of(const std::string& encoder, const std::string& mask = "",
                     const std::string& size = "8") {
  return parse_manifest(fmt::format("data.main = {{ path = 'absent', size = {} }}\nencoder = {{ {} }}\n"
                                    "method = {{ plugin = 'token_probe' {} }}\ntrain.batch_size = 2",
                                    size, encoder, mask),
                        "probe.toml");
}

/// One training step on two random images, with each module's output.
struct Probe : Computation {
  Experiment experiment;
  std::map<std::string, Tensor> outputs;

  explicit Probe(Manifest manifest)
      : Computation(backend_named("reference")), experiment(std::move(manifest)) {
    experiment.initialise(states, DType::f32);
    Random random(0, "images");
    const ImageShape shape = experiment.data.shape();
    const Tensor images = random_input({2, shape.height, shape.width, 3}, random);
    experiment.model.trace_step(tracer, {images, images},
                                [&](const ModuleCall& call) { return outputs[call.path] = call.output; });
  }
};

Numbers token(Probe& probe, const std::string& module, int64_t image, int64_t index) {
  return probe.evaluate(slice(slice(probe.outputs.at(module), 0, image, image + 1), 1, index, index + 1));
}

TEST_CASE("vit gives its patch tokens in the order that each image keeps them") {
  const TinyProject plugins;
  const std::string options = three_block_vit + ", registers = 2";
  Probe all(manifest_of(options));
  CHECK(all.outputs.at("tokens").shape() == Shape{2, 4, 8});
  CHECK(token(all, "tokens", 1, 0) == token(all, "encoder.norm", 1, 3));

  // Attention ignores the order of its tokens, so keeping all of them only reorders the output.
  const Integers order{3, 1, 0, 2, 2, 0, 3, 1};
  Probe shuffled(manifest_of(options, ", rows = 2, keep = " + format_value(order)));
  for (int64_t at = 0; at < std::ssize(order); ++at) {
    CHECK(largest_difference(token(shuffled, "tokens", at / 4, at % 4),
                             token(all, "tokens", at / 4, order[at])) < 1e-5);
  }
  CHECK(Probe(manifest_of(options, ", keep = [2]")).outputs.at("tokens").shape() == Shape{2, 1, 8});
}

TEST_CASE("vit replaces patches before it adds their positions") {
  const TinyProject plugins;
  Probe probe(manifest_of(three_block_vit, ", replace = [1, 2], keep = [1, 2]"));
  CHECK(token(probe, "tokens", 0, 0) == token(probe, "tokens", 1, 0));
  CHECK(largest_difference(token(probe, "tokens", 0, 0), token(probe, "tokens", 0, 1)) > 0.1);

  Probe one_left(manifest_of(three_block_vit, ", replace = [1], keep = [1, 2]"));
  CHECK(largest_difference(token(one_left, "tokens", 0, 1), token(one_left, "tokens", 1, 1)) > 0.1);
}

TEST_CASE("drop-path rises from 0 in the first block to its option in the last") {
  const TinyProject plugins;
  for (const auto& [encoder, blocks] :
       {std::pair{three_block_vit, Words{"blocks.0", "blocks.1", "blocks.2"}},
        {small_convnext, Words{"stages.0.blocks.0", "stages.1.blocks.0", "stages.1.blocks.1"}}}) {
    const Probe probe(manifest_of(encoder + ", drop_path = 0.5"));
    std::map<std::string, double> rates;
    for (const Node& node : probe.tracer.graph().nodes) {
      if (node.call.op == "clamp") {
        rates[node.path] = node.call.number("low");
      }
    }
    CHECK(rates == std::map<std::string, double>{{"encoder." + blocks[1] + ".drop_path", 0.25},
                                                 {"encoder." + blocks[2] + ".drop_path", 0.5}});
  }
}

TEST_CASE("vit's patch and grid follow the images") {
  const TinyProject plugins;
  for (const auto& [size, patch, grid] : {std::tuple{"224", 16, Integers{14, 14}},
                                          {"32", 4, Integers{8, 8}},
                                          {"[64, 96]", 8, Integers{8, 12}},
                                          {"8", 2, Integers{4, 4}}}) {
    const Experiment experiment(manifest_of("plugin = 'vit', size = 'tiny'", "", size));
    CHECK_THAT(format_manifest(experiment.settings().resolved()),
               says(fmt::format("patch = {}\ngrid = {}\n", patch, format_value(grid))) &&
                   says("width = 192\ndepth = 12\nheads = 3\n"));
  }
}

TEST_CASE("convnext gives its last map") {
  const TinyProject plugins;
  CHECK(Probe(manifest_of(small_convnext, "", "[8, 12]")).outputs.at("map").shape() == Shape{2, 2, 3, 8});
}

TEST_CASE("zero_last_norm zeroes the last batch norm of each block and no other") {
  const TinyProject plugins;
  for (const auto& [options, expected] :
       {std::pair{"block = 'basic'", Words{}},
        {"block = 'basic', zero_last_norm = true",
         Words{"encoder.layer1.0.bn2.weight", "encoder.layer2.0.bn2.weight"}},
        {"block = 'bottleneck', zero_last_norm = true",
         Words{"encoder.layer1.0.bn3.weight", "encoder.layer2.0.bn3.weight"}}}) {
    const Experiment experiment(
        manifest_of(std::string("plugin = 'resnet', stages = [1, 1], width = 2, ") + options));
    Words zeroed;
    for (const StateDeclaration& state : experiment.model.states()) {
      if (state.name.ends_with(".weight") &&
          largest_magnitude(state.initial_value(0, DType::f32).numbers()) == 0) {
        zeroed.push_back(state.name);
      }
    }
    CHECK(zeroed == expected);
  }
}

TEST_CASE("options that do not suit each other or the images are refused by key") {
  const TinyProject plugins;
  const auto refusal = [](const std::string& encoder, const std::string& size) {
    return error_of([&] { const Probe probe(manifest_of(encoder, "", size)); });
  };
  CHECK_THAT(refusal(three_block_vit, "[8, 10]"),
             says("encoder.patch is 4, which does not divide a view of 8x10"));
  CHECK_THAT(refusal("plugin = 'vit', width = 8", "8"),
             says("encoder.heads is 6, but must divide the width, 8"));
  CHECK_THAT(refusal(three_block_vit + ", drop_path = 1", "8"), says("encoder.drop_path"));
  CHECK_THAT(refusal(three_block_vit + ", grid = [2]", "8"), says("encoder.grid must have 2 entries"));
  CHECK_THAT(refusal(small_convnext, "[8, 3]"),
             says("encoder.patch is 2") && says("at least 4 pixels a side, not 8x3"));
  CHECK_THAT(refusal("plugin = 'convnext', stages = [1]", "8"),
             says("encoder.widths must have an entry for each"));
}

TEST_CASE("vit and convnext train, and their exported files bring back the same encoder") {
  const TinyProject project;
  for (const std::string& encoder :
       {three_block_vit + ", registers = 1, layer_scale = 0.1, epsilon = 1e-3, grid = [1, 4]",
        small_convnext + ", layer_scale = 0.1"}) {
    const std::string name = encoder.find("vit") == std::string::npos ? "convnext" : "vit";
    const std::string common =
        "data.main.path = 'main'\nmethod = { plugin = 'byol', projector = [8], predictor = 8 }\n"
        "optimiser.name = 'adamw'\ntrain = { epochs = 1, batch_size = 8 }\n";
    const fs::path first = project / name;
    const fs::path second = project / (name + "-again");
    succeed({"train",
             project.write("a.toml", fmt::format("{}encoder = {{ {}, drop_path = 0.3 }}", common, encoder)),
             "--out", first});
    succeed(
        {"train",
         project.write("b.toml",
                       fmt::format("{0}encoder = {{ plugin = '{1}', weights = '{1}/encoder.safetensors' }}",
                                   common, name)),
         "--out", second, "--stop-at", "0"});
    for (const fs::path& run : {first, second}) {
      succeed({"embed", run, project / "test", "--out", run / "features.npy"});
    }
    CHECK((read_file(first / "features.npy") == read_file(second / "features.npy")));
  }
}

}  // namespace
}  // namespace sidelight::testing
