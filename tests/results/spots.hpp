#pragma once

#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "base/random.hpp"
#include "feature_file.hpp"
#include "formats/png.hpp"
#include "program.hpp"

namespace sidelight::testing {

/// Grey with a random tint, on which a main image has a small red or blue spot. Each patient has two
/// main images and one side image. The encoder has random weights, and its manifest has no method.
class Spots : public ScratchFolder {
 public:
  Spots() {
    std::string table = "path,label,patient,kind\n";
    for (int index = 0; index < 120; ++index) {
      const int spot = index % 3;
      const std::string name = fmt::format("images/{:03}.png", index);
      write_spot(name, spot);
      table += fmt::format("{},{},p{},{}\n", name, std::array{"red", "none", "blue"}.at(spot), index / 3,
                           spot == 1 ? "side" : "main");
    }
    write("rows.csv", table);
    write("lens.toml", R"(
      data.main = { path = "rows.csv", where = "kind == main", columns.group = "patient" }
      data.side = { like = "main", where = "kind == side" }
      encoder.weights = "start/encoder.safetensors"
      lens = {}
      eval.spot = { folds = 2, knn.neighbours = 5 }
    )");
    write("train.toml", R"(
      extends = "lens.toml"
      encoder = { plugin = "resnet", weights = "", stages = [1, 1, 1], width = 8, stem = "cifar" }
      method = { plugin = "barlow_twins", projector = [8] }
      train = { epochs = 1, batch_size = 16 }
    )");
    succeed({"train", path() / "train.toml", "--out", path() / "start", "--stop-at", "0"});
  }

  /// The spot is in that channel, but none is green.
  void write_spot(const std::string& name, int channel) const {
    constexpr ImageShape shape{32, 32, 3};
    Random random(0, name);
    const Integers tint{100 + random.below(20), 100 + random.below(20), 100 + random.below(20)};
    const int64_t top = random.below(28);
    const int64_t left = random.below(28);
    std::vector<uint8_t> pixels;
    for (int64_t at = 0; at < shape.height * shape.width; ++at) {
      const int64_t down = at / shape.width - top;
      const int64_t across = at % shape.width - left;
      for (const int64_t level : tint) {
        pixels.push_back(static_cast<uint8_t>(level + random.below(6)));
      }
      if (channel != 1 && down >= 0 && down < 5 && across >= 0 && across < 5) {
        pixels[3 * at + channel] += 80;
      }
    }
    fs::create_directories((path() / name).parent_path());
    write_png(path() / name, shape, pixels);
  }

  Words eval(const std::string& run, const Words& settings = {}) const {
    Words words{"eval", path() / "lens.toml", "--out", path() / run};
    for (const std::string& setting : settings) {
      words.insert(words.end(), {"--set", setting});
    }
    return words;
  }

  Words embed(const std::string& run) const {
    return {"embed", path() / run, "main", "--out", path() / "f.npy"};
  }
  Numbers features(const std::string& run) const {
    succeed(embed(run));
    return read_feature_numbers(path() / "f.npy");
  }
};

}  // namespace sidelight::testing
