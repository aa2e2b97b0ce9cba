// Runs on images that are not 8-bit pictures.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "feature_file.hpp"
#include "formats/image_file.hpp"
#include "formats/png.hpp"
#include "formats/safetensors.hpp"
#include "program.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "train/batches.hpp"

namespace sidelight::testing {
namespace {

constexpr int64_t side = 8;

/// An array file of one 8x8 image with four channels.
template <typename Sample>
std::string npy_file(const std::function<double(int64_t pixel, int64_t channel)>& value) {
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (8, 8, 4), }}",
                                   std::is_integral_v<Sample> ? "<u2" : "<f4");
  header.resize(117, ' ');
  std::string bytes = std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + "\n";
  for (int64_t at = 0; at < side * side * 4; ++at) {
    const auto sample = static_cast<Sample>(value(at / 4, at % 4));
    bytes.append(reinterpret_cast<const char*>(&sample), sizeof sample);
  }
  return bytes;
}

/// Eight tiles in two classes, whose channel c runs through (c + 1) * 100 * (0 to 63). `reversed` has the
/// same tiles with their channels in the opposite order.
class Tiles : public ScratchFolder {
 public:
  Tiles() {
    for (int64_t tile = 0; tile < 8; ++tile) {
      const auto value = [=](int64_t pixel, int64_t channel) {
        return static_cast<double>((channel + 1) * 100 * ((pixel * (2 * tile + 1)) % 64));
      };
      const std::string name = fmt::format("{}/{}.npy", tile % 2, tile);
      write("tiles/" + name, npy_file<uint16_t>(value));
      write("reversed/" + name,
            npy_file<float>([&](int64_t pixel, int64_t channel) { return value(pixel, 3 - channel); }));
    }
    write("run.toml", R"(
      data.main = { path = "tiles", axes = "HWC", channel_names = ["DAPI", "CD3", "Ki-67", "SMA"] }
      encoder = { plugin = "resnet", stages = [1], width = 4, stem = "cifar" }
      method = { plugin = "vicreg", projector = [8] }
      train = { epochs = 2, batch_size = 8 })");
  }

  Words train(const std::string& run, const Words& settings) const {
    Words words{"train", path() / "run.toml", "--out", path() / run};
    for (const std::string& setting : settings) {
      words.push_back("--set=" + setting);
    }
    return words;
  }
  Numbers statistic(const std::string& run, const std::string& name) const {
    return SafetensorsReader(path() / run / "checkpoint.safetensors")
        .read("engine.normalisation." + name)
        .numbers();
  }

  /// The lowest and highest value of each channel in the first view of a batch, as low, high, low, high and
  /// so on.
  Numbers view_ranges(const Words& settings) const {
    Manifest manifest = load_manifest(path() / "run.toml", settings);
    // As a method may suggest. They must leave measurements alone.
    manifest.defaults = {{"views.first.solarize", 1.0}, {"views.first.grayscale", 1.0}};
    const Experiment experiment(std::move(manifest));
    Batches batches(experiment, 1);
    Computation computation(backend_named("cpu"));
    write_normalisation(computation.states,
                        experiment.normalisation.statistics_for(batches.main(), nullptr, 1), DType::f32);
    const TensorType images = images_type(8, experiment.data.shape());
    for (size_t view = 0; view < 2; ++view) {
      computation.tracer.output(std::to_string(view),
                                trace_view(computation.tracer, images, view, experiment.views[view],
                                           experiment.normalisation.is_clipped()));
    }
    const auto executor = computation.executor();
    batches.feed(0, *executor);
    executor->run();

    const Numbers values = executor->output("0").numbers();
    Numbers ranges;
    for (int64_t channel = 0; channel < images.shape[3]; ++channel) {
      Numbers own;
      for (size_t at = channel; at < values.size(); at += images.shape[3]) {
        own.push_back(values[at]);
      }
      ranges.insert(ranges.end(), {std::ranges::min(own), std::ranges::max(own)});
    }
    return ranges;
  }
};

const Words only_flips{"views.crop_scale=[1, 1]", "views.crop_aspect=[1, 1]", "views.jitter=0"};

Words with(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

TEST_CASE("views of 16-bit and float measurements keep their range, and are never clamped") {
  const Tiles tiles;
  CHECK(largest_difference(tiles.view_ranges(with(only_flips, {"data.main.normalise=none"})),
                           {0, 6300, 0, 12600, 0, 18900, 0, 25200}) < 0.05);

  for (int tile = 0; tile < 8; ++tile) {
    tiles.write(fmt::format("signed/{}.npy", tile),
                npy_file<float>([](int64_t pixel, int64_t) { return pixel % 2 == 0 ? -2.5 : 1e6; }));
  }
  const Words floats{"data.main.normalise=none", "data.main.path=" + (tiles / "signed").string(),
                     "data.main.axes=HWC", "data.main.channels=[0]"};
  const Numbers still = tiles.view_ranges(with(only_flips, floats));
  CHECK(std::abs(still[0] + 2.5) < 0.2);
  CHECK(std::abs(still[1] - 1e6) < 1);
  // Brightness and contrast of up to 1.4 may take it beyond any stored value.
  const Numbers jittered = tiles.view_ranges(with(with(only_flips, floats), {"views.jitter=1"}));
  CHECK((jittered[0] < -1e4 && jittered[1] > 1.05e6 && jittered[1] < 2e6));
}

TEST_CASE("brightness does not swamp measurements that lie far from 0") {
  const Tiles tiles;
  for (int tile = 0; tile < 8; ++tile) {
    tiles.write(fmt::format("kelvin/{}.npy", tile), npy_file<float>([](int64_t pixel, int64_t channel) {
                  return (channel == 0 ? 300 : -300) + (pixel % 2 == 0 ? -1 : 1);
                }));
  }
  const Words kelvin =
      with(only_flips, {"data.main.path=" + (tiles / "kelvin").string(), "data.main.channels=[0, 1]",
                        "views.jitter=1", "views.jitter_strength=[0.4, 0, 0, 0]"});
  // Values 1 deviation from the mean are 5 from where the scaling starts, and move by up to 0.4 of that.
  for (const double end : tiles.view_ranges(kelvin)) {
    CHECK((std::abs(end) > 1.2 && std::abs(end) < 3.01));
  }
  CHECK(tiles.view_ranges(with(kelvin, {"views.brightness_reach=0"}))[1] > 20);
}

TEST_CASE("normalisation is measured, given, clipped or none, and is stored with the run") {
  const Tiles tiles;
  const double deviation = 100 * std::sqrt((64.0 * 64 - 1) / 12);
  succeed(tiles.train("standard", {"data.main.channels=[0, 1]"}));
  CHECK(largest_difference(tiles.statistic("standard", "mean"), {3150, 6300}) < 1e-3);
  CHECK(largest_difference(tiles.statistic("standard", "deviation"), {deviation, 2 * deviation}) < 1e-3);

  succeed(tiles.train("given", {"data.main.channels=[0]", "data.main.mean=[7]", "data.main.std=[9]",
                                "method.plugin=splicer"}));
  CHECK(tiles.statistic("given", "mean") == Numbers{7});
  CHECK(tiles.statistic("given", "deviation.channel_0") == Numbers{9});

  succeed(tiles.train("splicer", {"method.plugin=splicer"}));
  CHECK_THAT(read_file(tiles / "splicer/manifest.toml"), says("normalise = \"none\""));
  CHECK(tiles.statistic("splicer", "deviation") == Numbers(4, 1));

  // NumPy's percentiles of eight copies of 0 to 63 are 15.75 and 47.25.
  const Words clipped{"data.main.channels=[0]", "data.main.normalise=percentile",
                      "data.main.percentiles=[25, 75]"};
  succeed(tiles.train("clipped", clipped));
  CHECK(largest_difference({tiles.statistic("clipped", "low")[0], tiles.statistic("clipped", "high")[0]},
                           {1575, 4725}) < 1e-3);
  const double reach = 1575 / tiles.statistic("clipped", "deviation")[0];
  CHECK(largest_difference(tiles.view_ranges(with(only_flips, clipped)), {-reach, reach}) < 1e-5);
  CHECK(SafetensorsReader(tiles / "clipped/encoder.safetensors").metadata().at("high") == "[4725.0]");
  succeed({"embed", tiles / "clipped", "main", "--out", tiles / "clipped.npy"});

  CHECK_THAT(refuse(tiles.train("x", {"data.main.mean=[1, 2, 3, 4]"})), says("data.main.std is required"));
  CHECK_THAT(refuse(tiles.train("x", {"data.main.mean=[1]", "data.main.std=[1]"})),
             says("must have 4 entries"));
  CHECK_THAT(refuse(tiles.train("x", {"data.main.percentiles=[1, 99]"})), says("has no effect"));
}

TEST_CASE("channels match across sets by name, and a run remembers them") {
  const Tiles tiles;
  const std::string other = "data.other={path='" + (tiles / "reversed").string() + "', axes='HWC'";
  const std::string named = other + ", channel_names=['sma', 'Ki67', 'CD3', 'DAPI']}";
  const Words common{"data.main.channels=['Ki-67', 'DAPI']", "data.main.samples=f32", "eval.same.score=other",
                     "eval.same.overlap=any"};
  CHECK_THAT(succeed(tiles.train("run", with(common, {named}))), says("8 of the 8 images of data.other"));
  CHECK(largest_difference(tiles.statistic("run", "mean"), {9450, 3150}) < 1e-3);

  succeed({"embed", tiles / "run", "main", "--out", tiles / "main.npy"});
  fs::remove_all(tiles / "tiles/0");
  fs::remove_all(tiles / "tiles/1");
  succeed({"embed", tiles / "run", "other", "--out", tiles / "other.npy"});
  CHECK((read_file(tiles / "main.npy") == read_file(tiles / "other.npy")));
}

TEST_CASE("channels that cannot be matched are refused, and those matched by order get a warning") {
  const Tiles tiles;
  const std::string unnamed = "data.other={path='" + (tiles / "reversed").string() + "', axes='HWC'}";
  const Words scored{unnamed, "eval.e.score=other", "data.main.samples=f32"};
  CHECK_THAT(succeed(tiles.train("a", scored)), says("taken to be DAPI, CD3, Ki-67, SMA, in that order"));
  CHECK_THAT(refuse(tiles.train("b", with(scored, {"data.main.channels=['SMA']"}))),
             says("does not name its 4 channels") && says("`channel_names`"));
  CHECK_THAT(
      refuse(tiles.train("b", with(scored, {"data.other.channel_names=['DAPI', 'CD4', 'Ki67', 'SMA']"}))),
      says("has no channel 'CD3'"));
  succeed(tiles.train("whole", {unnamed, "eval.e.score=other"}));
  tiles.write("reversed/0/0.npy", npy_file<float>([](int64_t, int64_t) { return 0.5; }));
  CHECK_THAT(refuse(tiles.train("b", {unnamed, "eval.e.score=other"})),
             says("0.npy") && says("\"f32\" as its `samples`"));
  CHECK_THAT(refuse(tiles.train("b", {"data.main.channels=['CD8']"})),
             says("has no channel 'CD8'") && says("CD3"));
  CHECK_THAT(refuse(tiles.train("b", {"data.main.channels=[4]"})), says("has no channel 4"));
  CHECK_THAT(refuse(tiles.train("b", {"data.main.channels=3"})), says("the files have 4 channels"));
  CHECK_THAT(refuse(tiles.train("b", {"data.main.channel_names=['a', 'b']"})),
             says("each of the files' 4 channels"));
  CHECK_THAT(refuse(tiles.train("b", {"data.main.axes=NHW"})), says("holds 8 images where one is expected"));
}

TEST_CASE("components pick channels by name, and a pack keeps the names and the values") {
  const Tiles tiles;
  tiles.write("run.toml", read_file(tiles / "run.toml") + "\ncomponents.immune.channels = ['SMA', 'CD3']\n");
  const Words splicer{"method.plugin=splicer", "data.main.normalise=standard"};
  succeed(tiles.train("files", splicer));
  CHECK(largest_difference(tiles.statistic("files", "mean.immune"), {12600, 6300}) < 1e-3);

  succeed({"data", "pack", tiles / "run.toml", "--out", tiles / "packs", "--set", splicer[0], "--set",
           splicer[1]});
  fs::remove_all(tiles / "tiles");
  succeed({"train", tiles / "packs/manifest.toml", "--out", tiles / "packed"});
  check_same_run(tiles / "files", tiles / "packed");
}

TEST_CASE("embed reads new files as the main set's were read, unless it is told otherwise") {
  const Tiles tiles;
  succeed(
      tiles.train("run", {"data.main.channels=['SMA', 'DAPI', 'CD3', 'Ki-67']", "data.main.samples=f32"}));
  const auto features = [&](const fs::path& images, const Words& more) {
    succeed(with({"embed", tiles / "run", images, "--out", tiles / "f.npy"}, more));
    return read_file(tiles / "f.npy");
  };
  const std::string of_main = features("main", {});
  CHECK((features(tiles / "tiles", {}) == of_main));
  CHECK((features(tiles / "reversed", {}) != of_main));
  CHECK((features(tiles / "reversed", {"--set=data.images.channel_names=['SMA', 'Ki-67', 'CD3', 'DAPI']"}) ==
         of_main));
  CHECK_THAT(refuse({"embed", tiles / "run", "main", "--out", tiles / "f.npy", "--set=encoder.width=2"}),
             says("only keys"));
}

TEST_CASE("channels that were picked by index are not picked again from their pack") {
  const Tiles tiles;
  tiles.write("run.toml", R"(
    data.main = { path = "tiles", axes = "HWC", channels = [2, 0, 1] }
    encoder = { plugin = "resnet", stages = [1], width = 4, stem = "cifar" }
    method = { plugin = "vicreg", projector = [8] }
    train = { epochs = 1, batch_size = 8 })");
  succeed(tiles.train("files", {}));
  succeed({"data", "pack", tiles / "run.toml", "--out", tiles / "packs"});
  succeed({"train", tiles / "packs/manifest.toml", "--out", tiles / "packed"});
  std::set<std::string> features;
  for (const char* run : {"files", "packed"}) {
    for (const char* images : {"tiles", "packs/main.pack"}) {
      succeed({"embed", tiles / run, tiles / images, "--out", tiles / "f.npy"});
      features.insert(read_file(tiles / "f.npy"));
    }
  }
  CHECK(features.size() == 1);
}

TEST_CASE("8-bit copies of a run's measurements are refused, unless `mixed_depths` allows them") {
  const Tiles tiles;
  succeed(tiles.train("run", {"data.main.channels=[0, 1, 2]"}));
  tiles.write("copies/tile.png", encode_png({side, side, 3}, std::vector<uint8_t>(side * side * 3, 90)));
  const Words embed{"embed", tiles / "run", tiles / "copies", "--out", tiles / "copies.npy"};
  CHECK_THAT(refuse(embed), says("8-bit pictures") && says("mixed_depths"));
  succeed(with(embed, {"--set=data.images.mixed_depths=true"}));
}

TEST_CASE("a preview scales measurements to be seen") {
  const Tiles tiles;
  succeed({"data", "preview", tiles / "run.toml", "--out", tiles / "sheet.png"});
  const Bitmap sheet = open_image_file(tiles / "sheet.png")->read({});
  std::set<int> reds;
  for (int64_t at = 0; at < int64_t{128} * 128; ++at) {
    reds.insert(sheet.pixels[((4 + at / 128) * sheet.shape.width + 4 + at % 128) * 3]);
  }
  CHECK(reds.size() >= 60);
  CHECK((*reds.begin() == 0 && *reds.rbegin() == 255));
}

TEST_CASE("a run's encoder, used as weights, keeps its clipping and finds its channels by name") {
  const Tiles tiles;
  const auto features_of = [&](const std::string& run) {
    succeed({"embed", tiles / run, "main", "--out", tiles / (run + ".npy")});
    return read_feature_numbers(tiles / (run + ".npy"));
  };
  const auto start = [&](const std::string& run, const Words& settings) {
    const std::string weights = "encoder.weights=" + (tiles / "first/encoder.safetensors").string();
    return with(tiles.train(run, with({weights}, settings)), {"--stop-at=0"});
  };
  succeed(tiles.train("first", {"data.main.normalise=percentile", "data.main.percentiles=[20, 70]"}));
  const Numbers wanted = features_of("first");

  CHECK_THAT(succeed(start("moved", {"data.main.channels=['Ki-67', 'DAPI', 'SMA', 'CD3']"})),
             says("by name"));
  CHECK(largest_difference(features_of("moved"), wanted) < 1e-4);
  succeed({"train", tiles / "moved/manifest.toml", "--out", tiles / "copy", "--stop-at=0"});
  CHECK(features_of("copy") == features_of("moved"));
  succeed({"train", tiles / "moved/manifest.toml", "--out", tiles / "moved", "--stop-at=1"});

  succeed(start("anew", {"data.main.percentiles=[0, 100]"}));
  CHECK(tiles.statistic("anew", "high")[0] > tiles.statistic("first", "high")[0]);
  CHECK_THAT(refuse(start("other", {"data.main.channel_names=['DAPI', 'CD8', 'Ki-67', 'SMA']"})),
             says("are for the channels DAPI, CD3") && says("data.main.channel_names"));
}

}  // namespace
}  // namespace sidelight::testing
