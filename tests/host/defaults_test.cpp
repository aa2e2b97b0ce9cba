// What a manifest gets that names only its data and plugins.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "experiment/data_checks.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "support/tiny_project.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("the default batch follows the size of the main set") {
  const TinyProject project;
  for (const auto& [images, rows] : {std::pair{20, 20}, {300, 32}, {3000, 64}, {8191, 128}, {100'000, 256}}) {
    std::string table = "path\n";
    for (int row = 0; row < images; ++row) {
      table += fmt::format("main/dark/{:02}.png\n", row % 12);
    }
    project.write("rows.csv", table);
    const Experiment experiment(load_manifest(project.write("plain.toml", R"(
      data.main.path = "rows.csv"
      encoder.plugin = "resnet"
      method.plugin = "vicreg"
    )")));
    CHECK(experiment.train.batch.rows() == rows);
  }
}

TEST_CASE(
    "a CPU with bf16 trains in it by default, but no tiny encoder, no first release's run and no features") {
  const TinyProject project;
  Backend& cpu = backend_named("cpu");
  const auto compute_with = [&](const std::vector<std::string>& keys) {
    return Experiment(load_manifest(project.manifest(), keys)).compute_on(cpu, 1, /*has_begun=*/false);
  };
  const Compute wide = compute_with({"encoder.width=256"});
  CHECK(wide.activations == (cpu.computes_in(DType::bf16) ? DType::bf16 : DType::f32));
  CHECK(wide.feature_activations == DType::f32);
  CHECK(compute_with({"encoder.width=4"}).activations == DType::f32);
  CHECK(compute_with({"encoder.width=256", "version='1.0.0'"}).activations == DType::f32);
}

TEST_CASE("default crops of wide and of tall images have about their shape") {
  const TinyProject project;
  for (const char* size : {"[32, 128]", "[96, 32]"}) {
    const Experiment experiment(load_manifest(project.manifest(), {std::string("data.main.size=") + size}));
    const ImageShape shape = experiment.data.shape();
    Random random(0, "crops");
    for (int count = 0; count < 200; ++count) {
      const AugmentDraw draw = draw_augmentation(experiment.views[0], shape, random);
      const double stretch =
          draw.height / draw.width * static_cast<double>(shape.width) / static_cast<double>(shape.height);
      CHECK((stretch > 0.68 && stretch < 1.45));
    }
  }
}

TEST_CASE("MoCo's default queue holds at most half of the main set") {
  const TinyProject project;
  const auto manifest_with = [&](const std::vector<std::string>& overrides) {
    const fs::path file = project.write(
        "moco.toml", "data.main.path = 'main'\nencoder.plugin = 'resnet'\nmethod.plugin = 'moco'");
    return format_manifest(Experiment(load_manifest(file, overrides)).settings().resolved());
  };
  CHECK_THAT(manifest_with({}), says("queue = 12\n"));
  CHECK_THAT(manifest_with({"data.main.subsample=3"}), says("queue = 1\n"));
  CHECK_THAT(manifest_with({"data.main.path=absent", "train.batch_size=4"}), says("queue = 32\n"));
  CHECK_THAT(manifest_with({"method.queue=100"}), says("queue = 100\n"));
}

TEST_CASE("a rate for SGD or LARS does not reach the default optimiser without a word") {
  const TinyProject project;
  const fs::path file = project.write("plain.toml", R"(
    data.main.path = "main"
    encoder.plugin = "resnet"
    method.plugin = "barlow_twins"
    optimiser.learning_rate = 0.3
  )");
  CHECK(check_data(Experiment(load_manifest(file))).at(0).ends_with("which is meant with optimiser.name"));
  CHECK(check_data(Experiment(load_manifest(file, {"optimiser.name=lars"}))).empty());
}

TEST_CASE("a path may start at SIDELIGHT_DATA, and rows may be chosen by their files' extension") {
  const TinyProject project;
  fs::copy_file(project / "side/00.png", project / "side/00.jpg");
  const Manifest manifest = load_manifest(
      project.manifest(), {"data.side.path=$SIDELIGHT_DATA/side", "data.side.where=extension == png"});
  const ScopedVariable folder("SIDELIGHT_DATA", project.path().string());
  CHECK(Experiment(manifest).data.open("side")->size() == 12);
  const ScopedVariable unset("SIDELIGHT_DATA", std::nullopt);
  CHECK(Experiment(manifest).data.open_if_present("side") == nullptr);
}

}  // namespace
}  // namespace sidelight::testing
