#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>

#include "experiment/optimiser.hpp"
#include "feature_file.hpp"
#include "formats/safetensors.hpp"
#include "program.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "tiny_methods.hpp"
#include "train/step_graph.hpp"
#include "verify/op_cases.hpp"

namespace sidelight::testing {
namespace {

/// Has a run `first`, whose encoder the manifest `lora.toml` adapts.
class Adapted : public TinyProject {
 public:
  explicit Adapted(const std::string& encoder, const std::string& method = "byol") {
    succeed(
        {"train", write("first.toml", manifest_text("simclr", encoder, false)), "--out", path() / "first"});
    write("lora.toml", fmt::format(R"(
      data = {{ main.path = "main", test.path = "test" }}
      encoder.weights = "first"
      train = {{ epochs = 2, batch_size = 8 }}
      optimiser.learning_rate = 0.03
      eval.shade = {{ score = "test", finetune.epochs = 1 }}
      lora.rank = 2
      [method]
      plugin = "{}"
      {})",
                                   method, methods.at(method)));
  }

  Words train(const std::string& run, Words more = {}) const {
    more.insert(more.begin(), {"train", path() / "lora.toml", "--out", path() / run});
    return more;
  }

  /// The exported tensors that differ from those of `first`.
  std::set<std::string> moved(const std::string& run) const {
    const SafetensorsReader before(path() / "first/encoder.safetensors");
    const SafetensorsReader after(path() / run / "encoder.safetensors");
    REQUIRE(after.types() == before.types());
    std::set<std::string> names;
    for (const auto& [name, type] : after.types()) {
      if (after.read(name).numbers() != before.read(name).numbers()) {
        names.insert(name);
      }
    }
    return names;
  }

  Numbers features(const fs::path& source) const {
    succeed({"embed", source, path() / "test", "--out", path() / "features.npy"});
    return read_feature_numbers(path() / "features.npy");
  }
};

TEST_CASE("LoRA resumes to the same bits, and its merged weights give the run's features") {
  const auto [encoder, method] = GENERATE(table<std::string, std::string>(
      {{"vit", "msn"}, {"vit", "dinov2"}, {"resnet", "byol"}, {"convnext", "sepclr"}}));
  INFO(encoder << " with " << method);
  const Adapted project(encoder, method);
  Words more{"--set=data.side.path=" + (project / "side").string(), "--set=lora.layers=*"};
  if (method == "msn") {
    more.emplace_back("--set=method.evaluated=teacher");
  }
  succeed(project.train("unbroken", more));
  more.emplace_back("--stop-at=3");
  succeed(project.train("paused", more));
  succeed({"train", project / "paused/manifest.toml", "--out", project / "paused"});
  check_same_run(project / "paused", project / "unbroken");

  const fs::path merged = project.write("merged.toml",
                                        "data.main.path = 'main'\nencoder.weights = 'unbroken'\n"
                                        "eval.shade.folds = 2");
  succeed({"eval", merged, "--out", project / "merged"});
  const Numbers features = project.features(project / "unbroken");
  CHECK(largest_difference(features, project.features(project / "merged")) < 1e-5);
  // SepCLR's encoder ends in a layer that the first run's lacks.
  CHECK((method == "sepclr" || largest_difference(features, project.features(project / "first")) > 1e-3));
}

TEST_CASE("LoRA moves only the layers that it adapts and the modules that are unfrozen") {
  const Adapted project("vit");
  succeed(project.train("usual"));
  CHECK(project.moved("usual") ==
        std::set<std::string>{"blocks.1.attn.qkv.weight", "blocks.1.attn.proj.weight",
                              "blocks.1.mlp.fc1.weight", "blocks.1.mlp.fc2.weight"});
  succeed(
      project.train("chosen", {"--set=lora={layers=['*.qkv'], unfrozen=['blocks.0.attn', 'norm.weight']}"}));
  CHECK(project.moved("chosen") == std::set<std::string>{"blocks.0.attn.qkv.weight", "blocks.0.attn.qkv.bias",
                                                         "blocks.0.attn.proj.weight",
                                                         "blocks.0.attn.proj.bias",
                                                         "blocks.1.attn.qkv.weight", "norm.weight"});
}

TEST_CASE("a weight that LoRA freezes has no gradient, no optimiser state and no copy in a teacher") {
  const Adapted project("vit");
  succeed(project.train("run"));
  const SafetensorsReader checkpoint(project / "run/checkpoint.safetensors");
  for (const auto& [name, type] : checkpoint.types()) {
    INFO(name);
    CHECK((name.find("encoder.") == std::string::npos || name.starts_with("encoder.") ||
           name.find(".lora_") != std::string::npos));
  }
  CHECK(checkpoint.types().at("teacher.encoder.blocks.1.attn.qkv.lora_B.weight").shape == Shape{24, 2});

  const Experiment experiment(load_manifest(project / "lora.toml"));
  const StepPlan step = plan_step(experiment, {.backend = backend_named("reference")});
  for (const Node& node : step.plan.graph().nodes) {
    CHECK(node.call.outputs[0].shape != Shape{24, 8});
  }
}

TEST_CASE("a layer applied in parts has the result and the gradients of its summed weight") {
  const bool is_convolution = GENERATE(false, true);
  const auto results = [&](bool is_in_parts) {
    Computation computation(backend_named("reference"), DType::f64);
    Random random(0, "parts");
    const auto input = [&](const char* name, const Shape& shape) {
      return computation.input(name, normal_tensor(shape, random).converted_to(DType::f64));
    };
    const Tensor x = input("x", {2, 5, 5, 3});
    const LowRankSum parts{input("base", is_convolution ? Shape{4, 3, 3, 3} : Shape{4, 3}),
                           input("down", is_convolution ? Shape{2, 3, 3, 3} : Shape{2, 3}),
                           input("up", {4, 2})};
    const Tensor weight =
        parts.base + reshape(matmul(parts.up, reshape(parts.down, {2, -1})), parts.base.shape());
    if (is_in_parts) {
      computation.tracer.apply_in_parts(weight, parts);
    }
    const Tensor loss = sum(square(is_convolution ? conv2d(x, weight, 2, 1) : linear(x, weight)));
    Tensors all{reshape(loss, {1})};
    for (const auto& [name, gradient] :
         gradients_by_name(computation.tracer, loss, {"x", "down", "up"}, {x, parts.down, parts.up})) {
      all.push_back(reshape(gradient, {-1}));
    }
    computation.tracer.output("all", concat(all, 0));
    const auto executor = computation.executor();
    executor->run();
    return executor->output("all").numbers();
  };
  CHECK(largest_difference(results(true), results(false)) < 1e-9);
}

TEST_CASE("LoRA refuses patterns that name nothing, and an encoder without weights") {
  const Adapted project("vit");
  CHECK_THAT(refuse(project.train("run", {"--set=lora.layers=*.query"})),
             says("lora.layers has \"*.query\"") && says("blocks.1.mlp.fc2"));
  CHECK_THAT(refuse(project.train("run", {"--set=lora.unfrozen=blocks.2"})), says("lora.unfrozen has"));
  CHECK_THAT(refuse({"check", project.manifest(), "--set=lora={}"}), says("give encoder.weights"));
}

}  // namespace
}  // namespace sidelight::testing
