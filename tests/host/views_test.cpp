// Which images a step's views show, and how much of them.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cmath>

#include "eval/patch_maps.hpp"
#include "experiment/data_checks.hpp"
#include "formats/png.hpp"
#include "small_manifest.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "train/batches.hpp"

namespace sidelight::testing {
namespace {

using ViewKeys = std::vector<std::string>;

/// Grey files in `main`, and SimCLR with views that are only cropped.
class GreyFiles : public ScratchFolder {
 public:
  GreyFiles() {
    write("m.toml", R"(data.main = { path = "main", channels = 1 }
encoder = { plugin = "resnet", stages = [1], width = 4 }
method.plugin = "simclr"
train.batch_size = 4
views = { flip = 0, jitter = 0, blur = 0, grayscale = 0 }
)");
  }

  void add(const fs::path& name, ImageShape shape,
           const std::function<int(int64_t y, int64_t x)>& level) const {
    std::vector<uint8_t> pixels(shape.bytes());
    for (int64_t at = 0; at < std::ssize(pixels); ++at) {
      pixels[at] = static_cast<uint8_t>(level(at / shape.width, at % shape.width));
    }
    fs::create_directories((path() / name).parent_path());
    write_png(path() / name, shape, pixels);
  }
  void add_flat(const fs::path& name, int level) const {
    add(name, {4, 4, 1}, [=](int64_t, int64_t) { return level; });
  }
  Manifest manifest(const ViewKeys& keys) const { return load_manifest(path() / "m.toml", keys); }
};

/// Each view of one step, in grey levels from 0 to 255.
std::vector<Integers> levels_at(const Experiment& experiment, int64_t step) {
  Computation computation(backend_named("reference"));
  for (size_t index = 0; index < experiment.views.size(); ++index) {
    const View& view = experiment.views[index];
    const TensorType source =
        images_type(experiment.train.batch.rows(), experiment.sources.at(view.component));
    computation.tracer.output(std::to_string(index), trace_view(computation.tracer, source, index, view));
    write_normalisation(computation.states, {{0}, {1.0 / 255}}, DType::f32, view.component);
  }
  const auto executor = computation.executor();
  Batches(experiment, 1).feed(step, *executor);
  executor->run();
  std::vector<Integers> views;
  for (const auto& [name, view] : outputs_of(*executor)) {
    std::ranges::transform(view.numbers(), std::back_inserter(views.emplace_back()),
                           [](double level) { return std::llround(level); });
  }
  return views;
}

TEST_CASE("a small crop shows the file's own pixels, from memory or streamed, in every component") {
  const GreyFiles files;
  for (int index = 0; index < 4; ++index) {
    files.add(fmt::format("main/{}.png", index), {24, 24, 1},
              [](int64_t y, int64_t x) { return (x + y) % 2 * 255; });
  }
  ViewKeys keys{"data.main.size=8", "views.crop=sides", "views.crop_scale=[0.333, 0.333]",
                GENERATE("train.cache_mib=0", "train.cache_mib=1")};
  if (GENERATE(false, true)) {
    keys.insert(keys.end(), {"method.plugin=paired", "data.other.path=" + (files / "main").string(),
                             "components.other.images=other", "components.other.region=[0, 4, 8, 4]"});
  }
  for (const Integers& view : levels_at(Experiment(files.manifest(keys)), 0)) {
    CHECK(std::ranges::count(view, 255) == std::ssize(view) / 2);
    CHECK(std::ranges::count(view, 0) == std::ssize(view) / 2);
  }
  keys.emplace_back("views.source_scale=1");
  CHECK(std::ranges::max(levels_at(Experiment(files.manifest(keys)), 0)[0]) < 150);
}

TEST_CASE("images are held no larger than the files, the crops and a batch's memory call for") {
  const GreyFiles files;
  files.add("main/0.png", {200, 200, 1}, [](int64_t, int64_t) { return 0; });
  const auto side = [&](const ViewKeys& keys) {
    return Experiment(files.manifest(keys)).sources.at("").height;
  };
  CHECK(side({"data.main.size=100"}) == 200);
  CHECK(side({"data.main.size=300"}) == 300);
  CHECK(side({"data.main.size=20", "views.crop_scale=[0.25, 1]"}) == 40);
  CHECK(side({"data.main.size=20", "views.crop=none"}) == 20);
  CHECK(side({"data.main.size=100", "train.batch_size=16384"}) == 128);
  CHECK(side({"data.main.size=100", "format=1", "views.first.flip=0"}) == 100);
}

TEST_CASE("padding and a centre crop keep the aspect ratio, in views, in evaluation and in maps") {
  const GreyFiles files;
  for (int index = 0; index < 4; ++index) {
    files.add(fmt::format("main/{}.png", index), {2, 4, 1},
              [](int64_t y, int64_t x) { return 10 * (1 + y * 4 + x); });
  }
  const bool pads = GENERATE(false, true);
  const Experiment experiment(files.manifest({pads ? "data.main.resize=pad" : "data.main.resize=crop",
                                              pads ? "data.main.size=4" : "data.main.size=2",
                                              "views.crop=none", "data.test.like=main"}));
  const Integers want =
      pads ? Integers{0, 0, 0, 0, 10, 20, 30, 40, 50, 60, 70, 80, 0, 0, 0, 0} : Integers{20, 30, 60, 70};
  std::vector<uint8_t> read(want.size());
  experiment.data.open("test")->read(0, read);
  CHECK(Integers(read.begin(), read.end()) == want);
  CHECK(std::ranges::equal(std::span<const int64_t>(levels_at(experiment, 0)[0]).first(want.size()), want));

  const int64_t side = pads ? 4 : 2;
  const Matrix whole{2, 4, {10, 20, 30, 40, 50, 60, 70, 80}};
  const Matrix seen = over_frame(whole, side, side, experiment.data);
  CHECK(seen.values == std::vector<float>(want.begin(), want.end()));
  CHECK(over_image(seen, 2, 4, experiment.data).values ==
        (pads ? whole.values : std::vector<float>{0, 20, 30, 0, 0, 60, 70, 0}));
}

TEST_CASE("measurements are padded with their own mean") {
  Bitmap kelvin = blank_bitmap({1, 2, 1, DType::f32});
  std::ranges::copy(std::array{290.0F, 300.0F}, samples_in<float>(std::span(kelvin.pixels)).begin());
  Bitmap padded = blank_bitmap({3, 2, 1, DType::f32});
  convert(kelvin, padded.shape, padded.pixels, Framing::pad);
  CHECK(std::ranges::equal(samples_in<float>(std::span(padded.pixels)),
                           std::array{295, 295, 290, 300, 295, 295}));
}

TEST_CASE("any method with two views takes a paired file as its second") {
  const GreyFiles files;
  for (int index = 0; index < 4; ++index) {
    files.add_flat(fmt::format("main/{}.png", index), index);
    files.add_flat(fmt::format("later/{}.png", index), 100 + index);
  }
  const ViewKeys keys{"data.later.path=" + (files / "later").string(), "components.later.images=later"};
  const auto with = [&](const std::string& key) { return files.manifest({keys[0], keys[1], key}); };
  const std::vector<Integers> views = levels_at(
      Experiment(with(GENERATE("method.plugin=simclr", "method.plugin=byol", "method.plugin=dino"))), 0);
  CHECK(std::ranges::equal(views[0], views[1],
                           [](int64_t first, int64_t second) { return second == first + 100; }));

  const auto refusal = [&](const std::string& key) {
    return error_of([&] { const Experiment experiment(with(key)); });
  };
  CHECK_THAT(refusal("method.plugin=supervised"), says("only one view"));
  CHECK_THAT(refusal("components.more.images=later"), says("can take only one"));
  CHECK_THAT(refusal("data.later.channels=3"), says("make their channels alike"));
}

TEST_CASE("a neighbour is another frame of the same group, within reach by the frames' numbers") {
  const GreyFiles files;
  for (int frame = 0; frame < 12; ++frame) {
    files.add_flat(fmt::format("main/a/{}.png", frame), frame);
    files.add_flat(fmt::format("main/b/{}.png", frame), 100 + frame);
  }
  const Experiment experiment(files.manifest(
      {"data.main.columns.group=folder1", "components.near.neighbours=2", "train.batch_size=24"}));
  std::set<int64_t> gaps;
  for (int64_t step = 0; step < 3; ++step) {
    const std::vector<Integers> views = levels_at(experiment, step);
    std::ranges::transform(views[0], views[1], std::inserter(gaps, gaps.end()), std::minus());
    CHECK(views == levels_at(experiment, step));
  }
  CHECK(gaps == std::set<int64_t>{-2, -1, 1, 2});
  CHECK_THAT(error_of([&] {
               check_training_data(Experiment(
                   files.manifest({"data.main.columns.group=''", "components.near.neighbours=2"})));
             }),
             says("data.main.columns.group"));
}

TEST_CASE("batches follow a column of weights, or balance classes or groups") {
  const GreyFiles files;
  std::string table = "path,label,site,worth,debt\n";
  for (int index = 0; index < 8; ++index) {
    files.add_flat(fmt::format("main/{}.png", index), index);
    table += fmt::format("main/{}.png,{},{},{},{}\n", index, index < 2 ? "rare" : "usual",
                         index < 7 ? "x" : "y", index % 4 == 1 ? 1 : 0, -index);
  }
  const ViewKeys common{"data.main.path=" + files.write("t.csv", table).string(), "train.batch_size=8",
                        "views.size=1"};
  const auto with = [&](ViewKeys keys) {
    keys.insert(keys.end(), common.begin(), common.end());
    return files.manifest(keys);
  };
  const auto counts = [&](const ViewKeys& keys, int64_t image) {
    return std::ranges::count(levels_at(Experiment(with(keys)), 0)[0], image);
  };
  CHECK(counts({}, 1) == 1);
  CHECK(counts({"train.balance=classes"}, 1) == 2);
  CHECK(counts({"train.balance=groups", "data.main.columns.group=site"}, 7) == 4);
  CHECK(counts({"train.sample_weight=worth"}, 5) == 4);
  CHECK(counts({"train.sample_weight=worth", "train.balance=classes"}, 0) == 0);

  const auto refusal = [&](const ViewKeys& keys) {
    return error_of([&] { check_training_data(Experiment(with(keys))); });
  };
  CHECK_THAT(refusal({"train.sample_weight=debt"}), says("main/1.png has -1"));
  CHECK_THAT(refusal({"train.sample_weight=wirth"}), says("worth"));
  CHECK_THAT(refusal({"train.balance=groups"}), says("does not divide into groups"));
}

TEST_CASE("a preset replaces the method's suggestions, suits the images, and yields to the manifest") {
  const auto view_of = [](const std::string& method, const ViewKeys& keys, size_t index) {
    return Experiment(manifest_for(method, keys)).views.at(index);
  };
  View second = view_of("byol", {"views.preset=histology", "views.quarter_turns=0.1"}, 1);
  CHECK(second.stage("solarize").probability == 0);
  CHECK(second.stage("stain").probability > 0);
  CHECK(second.stage("quarter_turns").probability == 0.1);
  CHECK(view_of("dino", {"views.preset=endoscopy", "method.local_views=1"}, 2).crop_scale[1] == 0.4);
  CHECK(view_of("simclr", {"views.preset=satellite"}, 0).stage("drop_channels").probability == 0);
  CHECK(view_of("simclr", {"views.preset=satellite", "data.main.samples=u16", "data.main.channels=13"}, 0)
            .stage("drop_channels")
            .probability > 0);
  CHECK_THAT(error_of([&] { view_of("simclr", {"views.crop=none", "views.crop_scale=[0.5, 1]"}, 0); }),
             says("has no effect"));
}

}  // namespace
}  // namespace sidelight::testing
