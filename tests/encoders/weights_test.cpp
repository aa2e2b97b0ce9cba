// `encoder.weights`, on small files made here. The peer tests load those of other libraries.
#include <catch2/catch_test_macros.hpp>

#include "experiment/data_checks.hpp"
#include "fake_hub.hpp"
#include "feature_file.hpp"
#include "fetch/sha256.hpp"
#include "formats/safetensors.hpp"
#include "program.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "weights/channel_adaptation.hpp"

namespace sidelight::testing {
namespace {

const std::string small_vit = "encoder={plugin='vit', width=8, heads=2, depth=2, patch=4}";

/// A project whose manifest names only the encoder's plugin, and weights for a small vision transformer.
class Pretrained : public TinyProject {
 public:
  NamedTensors tensors;

  explicit Pretrained(const std::string& encoder = small_vit) {
    write("tiny.toml", R"(
      data = { main.path = "main", test.path = "test" }
      encoder.plugin = "vit"
      method = { plugin = "byol", projector = [8], predictor = 8 }
      train = { epochs = 1, batch_size = 8 }
      eval.shade = { score = "test", knn.neighbours = 5 }
    )");
    const Experiment source(load_manifest(manifest(), {encoder}));
    Random random(1, "weights");
    for (const StateDeclaration& state : source.model.states()) {
      if (state.name.starts_with("encoder.")) {
        tensors[state.name.substr(8)] = random_tensor(state.shape, random).converted_to(DType::f32);
      }
    }
    write("model/config.json", R"({"num_attention_heads": 2, "layer_norm_eps": 1e-12})");
    write("model/preprocessor_config.json", R"({"image_mean": [0.25, 0.5, 0.75], "image_std": [1, 2, 6]})");
    save();
  }

  fs::path file() const { return path() / "model/model.safetensors"; }
  void save() const {
    TensorTypes types;
    for (const auto& [name, tensor] : tensors) {
      types[name] = tensor.type();
    }
    write_safetensors(file(), types, {}, [&](const std::string& name) { return tensors.at(name); });
  }

  Manifest with_weights(Words overrides = {}) const {
    overrides.insert(overrides.begin(), "encoder.weights=" + file().parent_path().string());
    return load_manifest(manifest(), overrides);
  }
  std::string refusal(const Words& overrides = {}) const {
    return error_of([&] {
      StateStore states(backend_named("reference"));
      Experiment(with_weights(overrides)).initialise(states, DType::f32);
    });
  }
  Words train(const std::string& weights, const Words& more = {}) const {
    Words words{"train", manifest(), "--out", path() / "run", "--set", "encoder.weights=" + weights};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }
};

TEST_CASE("the encoder and its teacher start from the weights, whose own grid is kept") {
  Pretrained project;
  project.tensors["head.weight"] = HostTensor({DType::f32, {10, 8}});
  project.save();
  const Experiment experiment(project.with_weights({"data.main.size=16"}));
  CHECK_THAT(format_manifest(experiment.settings().resolved()),
             says("width = 8\ndepth = 2\nheads = 2\n") && says("epsilon = 1e-12") && says("grid = [2, 2]"));
  size_t loaded = 0;
  for (const StateDeclaration& state : experiment.model.states()) {
    if (state.original.starts_with("encoder.")) {
      CHECK((state.initial_value(0, DType::f32) == project.tensors.at(state.original.substr(8))));
      ++loaded;
    }
  }
  CHECK(loaded == 2 * (project.tensors.size() - 1));
}

TEST_CASE("a stem and its normalisation are adapted to other channel counts") {
  const Numbers two_filters{1, 2, 4, 10, 20, 40};
  CHECK(adapt_stem(two_filters, {2, 3, 1, 1}, 1) == Numbers{7, 70});
  CHECK(adapt_stem(two_filters, {2, 3, 1, 1}, 4) == Numbers{0.75, 1.5, 3, 0.75, 7.5, 15, 30, 7.5});
  CHECK(adapt_stem({2, 4}, {1, 1, 1, 2}, 2) == Numbers{1, 2, 1, 2});
  CHECK(spread_rgb_filters({4, 8, 24}, {1, 3, 1, 1}, {2, 1, -1, 0}) == Numbers{18, 6, 9, 3});
  CHECK(adapt_statistic({1, 2, 6}, 4) == Numbers{1, 2, 6, 1});

  const Pretrained project;
  succeed(project.train(project.file(), {"--stop-at", "0", "--set", "data.main.channels=1"}));
  const SafetensorsReader exported(project / "run/encoder.safetensors");
  CHECK(exported.metadata().at("mean") == "[0.5]");
  CHECK(exported.metadata().at("std") == "[3.0]");
  const HostTensor& stem = project.tensors.at("patch_embed.proj.weight");
  CHECK(largest_difference(exported.read("patch_embed.proj.weight").numbers(),
                           adapt_stem(stem.numbers(), stem.shape(), 1)) < 1e-6);
}

TEST_CASE("a component's encoder starts from the weights, with its own channels and their normalisation") {
  const Pretrained project;
  project.write("tiny.toml", R"(
    data.main.path = "main"
    components.pair.channels = [0, 2]
    encoder.plugin = "vit"
    method = { plugin = "trident", projector = [8] }
  )");
  succeed(project.train(project.file(), {"--stop-at", "0"}));
  const SafetensorsReader checkpoint(project / "run/checkpoint.safetensors");
  CHECK(checkpoint.read("engine.normalisation.mean.pair").numbers() == Numbers{0.25, 0.75});
  const HostTensor& stem = project.tensors.at("patch_embed.proj.weight");
  std::map<int64_t, double> difference_by_channels;
  for (const auto& [name, type] : checkpoint.types()) {
    if (name.ends_with("encoder.patch_embed.proj.weight") && !name.starts_with("engine.")) {
      difference_by_channels[type.shape[1]] = largest_difference(
          checkpoint.read(name).numbers(), adapt_stem(stem.numbers(), stem.shape(), type.shape[1]));
    }
  }
  CHECK(difference_by_channels.at(2) < 1e-6);
  CHECK(difference_by_channels.at(3) == 0);
}

TEST_CASE("a ResNet with a 3x3 stem takes its stride from a run's file, and asks for it otherwise") {
  const Pretrained project;
  const std::string exported = project / "run/encoder.safetensors";
  succeed(project.train(
      "", {"--stop-at", "0", "--set",
           "encoder={plugin='resnet', stages=[2, 1], width=4, stem='small', block='bottleneck'}"}));
  const Experiment experiment(project.with_weights({"encoder.plugin=resnet", "encoder.weights=" + exported}));
  CHECK_THAT(format_manifest(experiment.settings().resolved()),
             says("stages = [2, 1]\nblock = \"bottleneck\"\nwidth = 4\nstem = \"small\""));

  const SafetensorsReader reader(exported);
  write_safetensors(project.file(), reader.types(), {},
                    [&](const std::string& name) { return reader.read(name); });
  CHECK_THAT(project.refusal({"encoder.plugin=resnet"}), says("encoder.stem must be given"));
  project.write("model/config.json", R"({"architecture": "resnetblur50"})");
  CHECK_THAT(project.refusal({"encoder.plugin=resnet"}), says("resnetblur50"));
}

TEST_CASE("encoder.plugin follows from the weights, unless no encoder or several recognise them") {
  for (const auto& [plugin, options] :
       std::map<std::string, std::string>{{"vit", "width=8, heads=2, depth=1"},
                                          {"resnet", "stages=[1], width=4"},
                                          {"convnext", "stages=[1], widths=[4]"}}) {
    const Pretrained project(fmt::format("encoder={{plugin='{}', {}}}", plugin, options));
    project.write("tiny.toml", "data.main.path = 'main'\nmethod = { plugin = 'simclr', projector = [8] }");
    succeed(project.train(project.file(), {"--stop-at=0"}));
    CHECK_THAT(read_file(project / "run/manifest.toml"), says("[encoder]") && says("plugin = \"" + plugin));
    const Experiment from_run(
        project.with_weights({"encoder.weights=" + (project / "run/encoder.safetensors").string()}));
    CHECK_THAT(format_manifest(from_run.settings().resolved()), says("plugin = \"" + plugin));
  }

  Pretrained project;
  project.write("tiny.toml", "data.main.path = 'main'");
  CHECK_THAT(project.refusal({"encoder.depth=3"}), says("encoder.depth is 3, but the weights have 2"));
  project.tensors["blocks.0.novel_gate"] = HostTensor({DType::f32, {8}});
  project.save();
  CHECK_THAT(project.refusal(),
             says("encoder.plugin is required") && says("aborting and vit each recognise"));
  project.tensors.erase("cls_token");
  project.save();
  CHECK_THAT(project.refusal(), says("convnext, resnet") && says("none of the") && says("model.safetensors"));
}

TEST_CASE("the normalisation is the weights' own, or else ImageNet's with a warning") {
  const Pretrained project;
  const auto mean = [&] {
    return Experiment(project.with_weights()).weights.normalisation({8, 8, 3}).value().mean;
  };
  CHECK(mean() == Numbers{0.25, 0.5, 0.75});
  CHECK(check_data(Experiment(project.with_weights())).empty());
  project.write("model/preprocessor_config.json",
                R"({"do_rescale": false, "image_mean": 127.5, "image_std": 1})");
  CHECK(mean() == Numbers{0.5, 0.5, 0.5});
  project.write("model/preprocessor_config.json", R"({"do_normalize": false})");
  CHECK(mean() == Numbers{0, 0, 0});
  project.write("model/preprocessor_config.json", R"({"image_mean": [0, 0, 0], "image_std": [1, 0, 1]})");
  CHECK_THAT(project.refusal(), says("preprocessor_config.json") && says("`image_std`"));
  project.write("model/preprocessor_config.json", "{");
  CHECK_THAT(project.refusal(), says("preprocessor_config.json does not hold a JSON object"));
  fs::remove(project / "model/preprocessor_config.json");
  CHECK(mean() == Numbers{0.485, 0.456, 0.406});
  CHECK_THAT(check_data(Experiment(project.with_weights())).at(0), says("ImageNet"));
}

TEST_CASE("options that contradict the weights are refused") {
  const Pretrained project;
  CHECK_THAT(project.refusal({"encoder.width=16"}), says("cls_token as [1, 1, 8] instead of [1, 1, 16]") &&
                                                        says("encoder.width is 16, but the weights have 8"));
  CHECK_THAT(project.refusal({"encoder.depth=3"}), says("it lacks blocks.2.") && says("encoder.depth is 3"));
  CHECK_THAT(project.refusal({"encoder.depth=1"}),
             says("no use for blocks.1.") && says("encoder.depth is 1"));
  CHECK_THAT(project.refusal({"encoder.heads=4"}), says("encoder.heads is 4, but the weights have 2"));
  project.write("model/config.json", R"({"num_attention_heads": 2, "hidden_act": "relu"})");
  CHECK_THAT(project.refusal(), says("`hidden_act` \"relu\""));
  fs::remove(project / "model/config.json");
  CHECK_THAT(project.refusal(), says("encoder.heads must be given"));
  CHECK_THAT(project.refusal({"encoder.plugin=resnet"}),
             says("it lacks conv1.weight") && says("encoder.plugin"));
}

TEST_CASE("a ViT's heads come from its config, and are not guessed from a width that has several readings") {
  const Pretrained project("encoder={plugin='vit', size='tiny', depth=1}");
  const auto manifest_with = [&](const std::string& config, const Words& overrides = {}) {
    project.write("model/config.json", config);
    return format_manifest(Experiment(project.with_weights(overrides)).settings().resolved());
  };
  CHECK_THAT(error_of([&] { manifest_with("{}"); }), says("encoder.heads must be given"));
  CHECK_THAT(manifest_with("{}", {"encoder.heads=12"}), says("heads = 12\n"));
  CHECK_THAT(manifest_with(R"({"architecture": "deit_tiny_patch16_224"})"), says("heads = 3\n"));
  CHECK_THAT(manifest_with(R"({"architecture": "vit_small_patch16_224", "model_args": {"embed_dim": 192}})"),
             says("heads = 6\n"));
}

TEST_CASE("a run of the first release resumes with the heads that it guessed, and with its idle keys") {
  const Pretrained project("encoder={plugin='vit', size='tiny', depth=1}");
  project.write("model/config.json", "{}");
  succeed(project.train(project.file(), {"--stop-at=0", "--set=encoder.heads=3"}));
  std::string stored = read_file(project / "run/manifest.toml");
  const std::string version = SIDELIGHT_VERSION;
  project.write("run/manifest.toml",
                stored.replace(stored.find(format_value(version)) + 1, version.size(), "1.0.0"));
  succeed(project.train(project.file(), {"--stop-at=1", "--set=views.blur_sigma=[0.1, 2]"}));
  CHECK_THAT(read_file(project / "run/manifest.toml"), says("heads = 3\n"));
}

TEST_CASE("an export has its positions at the run's size, and as weights gives the run's features") {
  const Pretrained project(
      "encoder={plugin='vit', width=8, heads=2, depth=1, patch=2, registers=2, leading_positions=1}");
  const auto features_of = [&](const std::string& run) {
    succeed({"embed", project / run, "test", "--out", project / (run + ".npy")});
    return read_feature_numbers(project / (run + ".npy"));
  };
  succeed(project.train(project.file(),
                        {"--stop-at=0", "--set=data.main.size=[4, 6]", "--set=encoder.pool=mean"}));
  const fs::path exported = project / "exported.safetensors";
  succeed({"export", project / "run", "--out", exported});
  CHECK(SafetensorsReader(exported).types().at("pos_embed").shape == Shape{1, 6, 8});
  CHECK(SafetensorsReader(exported).metadata().at("encoder.grid") == "[2, 3]");
  CHECK(SafetensorsReader(project / "run/encoder.safetensors").types().at("pos_embed").shape ==
        Shape{1, 17, 8});
  succeed({"train", project.manifest(), "--out", project / "again", "--stop-at=0",
           "--set=encoder.weights=" + exported.string()});
  CHECK(largest_difference(features_of("again"), features_of("run")) < 1e-4);
}

TEST_CASE("a tensor that is missing, unused, given twice or not finite is refused by name") {
  Pretrained project;
  const NamedTensors whole = project.tensors;
  const auto refusal_with = [&](const std::string& name, const HostTensor& tensor) {
    project.tensors = whole;
    project.tensors[name] = tensor;
    project.save();
    return project.refusal();
  };
  const HostTensor row({DType::f32, {8}});
  CHECK_THAT(refusal_with("fc_norm.weight", row),
             says("model.safetensors") && says("no use for fc_norm.weight"));
  CHECK_THAT(refusal_with("layernorm.bias", row), says("both norm.bias and layernorm.bias"));
  CHECK_THAT(refusal_with("encoder.layer.0.attention.attention.query.bias", row),
             says("but not blocks.0.attention.attention.key.bias"));
  CHECK_THAT(refusal_with("norm.bias", {row.type(), Numbers(8, std::numeric_limits<double>::infinity())}),
             says("finite floating-point numbers in norm.bias"));
  CHECK_THAT(refusal_with("norm.bias", HostTensor({DType::u8, {8}})),
             says("floating-point numbers in norm.bias"));
  project.tensors.erase("norm.bias");
  project.save();
  CHECK_THAT(project.refusal(), says("it lacks norm.bias"));
}

TEST_CASE("a run keeps to the revision that it started with, and embed needs no weights") {
  Pretrained project;
  FakeHub hub;
  const std::string first(40, 'a');
  const auto publish = [&](const std::string& commit) { hub.publish(commit, files_in(project / "model")); };
  publish(first);
  succeed(project.train("lab/net", {"--stop-at", "0"}));
  CHECK_THAT(read_file(project / "run/manifest.toml"), says("weights = \"lab/net\"\nrevision = \"" + first));

  const std::string at_start = succeed({"eval", project / "run"});
  project.tensors["norm.weight"] = HostTensor({DType::f32, {8}});
  project.save();
  publish(std::string(40, 'b'));
  fs::remove_all(hub.cached_model());
  CHECK_THAT(succeed({"eval", project / "run"}), says(at_start));
  succeed(project.train("lab/net"));
  CHECK_FALSE(fs::exists(hub.cached_model() / "snapshots" / std::string(40, 'b')));

  fs::remove_all(hub.cached_model());
  const size_t requests = hub.server.requests().size();
  succeed({"embed", project / "run", "test", "--out", project / "features.npy"});
  CHECK(hub.server.requests().size() == requests);
}

TEST_CASE("the untrained control is the starting weights") {
  Pretrained project;
  // These give every image the same features, so both classifiers can only guess.
  project.tensors["norm.weight"] = HostTensor({DType::f32, {8}});
  project.save();
  succeed(project.train(project.file()));
  const nlohmann::json control = read_json(project / "run/results.json")["eval"]["shade"]["untrained"];
  CHECK(control["linear"]["accuracy"] == 0.5);
  CHECK(control["knn"]["accuracy"] == 0.5);
}

TEST_CASE("a run follows a file that moves, and refuses one that changes") {
  Pretrained project;
  succeed(project.train(project.file(), {"--stop-at", "1"}));
  fs::copy(project / "model", project / "moved");
  succeed(project.train(project / "moved", {"--stop-at", "2"}));
  succeed(project.train(project.file(), {"--stop-at", "2"}));
  CHECK_THAT(read_file(project / "run/manifest.toml"), says(sha256_of(read_file(project.file()))));
  project.tensors["norm.weight"] = HostTensor({DType::f32, {8}});
  project.save();
  CHECK_THAT(refuse(project.train(project.file())), says("SHA-256") && says("restore the file"));
  CHECK_THAT(refuse({"eval", project / "run"}), says("SHA-256"));
}

TEST_CASE("without the weights, check plans from the options and train refuses") {
  const Pretrained project;
  const FakeHub hub;
  const ScopedVariable offline("HF_HUB_OFFLINE", "1");
  for (const std::string weights : {"lab/net", "absent/net.safetensors"}) {
    CHECK_THAT(
        succeed({"check", project.manifest(), "--set", small_vit, "--set", "encoder.weights=" + weights}),
        says("absent, so planned from the declared options") && says(weights) && says("planned on cpu"));
    CHECK_THAT(refuse(project.train(weights)), says("encoder.weights is not available") && says(weights));
  }
  CHECK(hub.server.requests().empty());
  CHECK_THAT(refuse({"check", project.manifest(), "--set", "encoder.revision=main"}),
             says("without encoder.weights"));
}

TEST_CASE("the encoder's default rate follows the size of its weights, and falls in a long run") {
  Pretrained project;
  const auto factor_for = [&](double weight, const std::string& epochs) {
    for (auto& [name, tensor] : project.tensors) {
      std::ranges::fill(tensor.as<float>(), weight);
    }
    project.save();
    return Experiment(project.with_weights({"train.epochs=" + epochs})).pretrained.rate_factor;
  };
  CHECK(factor_for(0.2, "10") == 0.2);
  CHECK(factor_for(-0.016, "3") == 0.016);
  CHECK(factor_for(0.2, "40") == 0.05);
}

TEST_CASE("images take the size that the weights were trained at, however their files say it") {
  const Pretrained project;
  const auto size_with = [&](const std::string& keys, const Words& overrides = {}) {
    project.write("model/preprocessor_config.json", R"({"image_mean": 0.5, "image_std": 0.5)" + keys + "}");
    const ImageShape shape = Experiment(project.with_weights(overrides)).data.shape();
    return Integers{shape.height, shape.width};
  };
  CHECK(size_with("") == Integers{8, 8});
  CHECK(size_with(R"(, "size": 12)") == Integers{12, 12});
  CHECK(size_with(R"(, "size": {"height": 12, "width": 16})") == Integers{12, 16});
  const std::string cropped = R"(, "size": {"shortest_edge": 20}, "crop_size": {"height": 16, "width": 16})";
  CHECK(size_with(cropped) == Integers{16, 16});
  CHECK(size_with(cropped + R"(, "do_center_crop": false)") == Integers{20, 20});
  CHECK(size_with(cropped, {"data.main.size=4"}) == Integers{4, 4});
  CHECK_THAT(error_of([&] { size_with(R"(, "size": 0)"); }), says("needs `size` to be from 1 to 8192"));
  project.write("model/config.json",
                R"({"num_attention_heads": 2, "pretrained_cfg": {"input_size": [3, 24, 28]}})");
  CHECK(size_with("") == Integers{24, 28});
}

}  // namespace
}  // namespace sidelight::testing
