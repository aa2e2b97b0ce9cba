// Side patches, and the test of whether anything simple tells them from the crops.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <cmath>
#include <map>
#include <set>

#include "base/random.hpp"
#include "collection.hpp"
#include "data/rows/row_files.hpp"
#include "experiment/migration.hpp"
#include "experiment/source_settings.hpp"
#include "program.hpp"
#include "samples.hpp"

namespace sidelight::testing {
namespace {

const std::string patch_keys = "path = 'frames'\nboxes = 'boxes'\n";

/// A grey frame of 100 by 80, black within `border` pixels of its edge.
void write_boxed_frame(const Collection& files, const std::string& stem, const std::vector<Region>& boxes,
                       int64_t border = 0) {
  PngSample frame{.width = 100, .height = 80};
  for (int64_t y = 0; y < 80; ++y) {
    Values& row = frame.rows.emplace_back();
    for (int64_t x = 0; x < 100; ++x) {
      row.push_back(std::min({x, y, 99 - x, 79 - y}) < border ? 3 : 128);
    }
  }
  files.write("frames/" + stem + ".png", png_file(frame));
  std::string objects;
  for (const Region& box : boxes) {
    objects +=
        voc_object(fmt::format("{} {} {} {}", box.left, box.top, box.left + box.width, box.top + box.height));
  }
  files.write("boxes/" + stem + ".xml", voc_file(objects));
}

/// What a row shows that says nothing about its content.
struct Cut {
  std::string frame;
  Region region;
  double black = 0;
};

std::vector<Cut> cuts_of(const Rows& rows) {
  const RowFiles files(std::make_shared<Rows>(rows));
  std::vector<Cut> cuts;
  for (int64_t row = 0; row < files.size(); ++row) {
    const Bitmap image = files.open(row)->read(files.query(row));
    const Bitmap light = threshold(image, 19);
    cuts.push_back({std::string(files.cell(column::path, row)), files.query(row).region.value_or(Region()),
                    static_cast<double>(std::ranges::count(light.pixels, 0)) /
                        static_cast<double>(light.pixels.size())});
  }
  return cuts;
}

std::multiset<std::pair<int64_t, int64_t>> sizes_of(const std::vector<Cut>& cuts) {
  std::multiset<std::pair<int64_t, int64_t>> sizes;
  for (const Cut& cut : cuts) {
    sizes.emplace(cut.region.height, cut.region.width);
  }
  return sizes;
}

TEST_CASE("side patches have the crops' very sizes, clear of all boxes and the border") {
  const Collection files;
  Random random(2, "patches");
  std::map<std::string, std::vector<Region>> boxes;
  for (int frame = 0; frame < 60; ++frame) {
    // The large ones leave no room in their own frames.
    const bool is_large = frame % 4 == 0;
    Region box{.height = (is_large ? 36 : 4) + random.below(8),
               .width = (is_large ? 44 : 4) + random.below(8)};
    box.top = 8 + random.below(64 - box.height);
    box.left = 8 + random.below(84 - box.width);
    const std::string stem = fmt::format("{}/{}", is_large ? "large" : "small", frame);
    write_boxed_frame(files, stem, boxes[stem + ".png"] = {box}, 8);
  }
  const Rows side = files.rows("side", patch_keys);
  const std::vector<Cut> patches = cuts_of(side);
  CHECK(sizes_of(patches) == sizes_of(cuts_of(files.rows("main", patch_keys))));
  for (const Cut& patch : patches) {
    CHECK(overlap(patch.region, {8, 8, 64, 84}) == patch.region);
    CHECK(overlap(patch.region, boxes.at(patch.frame)[0]).height == 0);
  }
  const Lines names = cells_in(side, {column::name});
  CHECK(std::set(names.begin(), names.end()).size() == 60);
  CHECK(side.warnings.empty());
  CHECK(samples_in(files.rows("side", patch_keys)) == samples_in(side));
  CHECK(std::ranges::any_of(cuts_of(files.rows("side", patch_keys + "black_level = 0")),
                            [](const Cut& patch) { return patch.black > 0; }));
}

TEST_CASE("a side patch has as much border as its crop, so that black tells nothing") {
  const Collection files;
  for (int frame = 0; frame < 20; ++frame) {
    write_boxed_frame(files, std::to_string(frame), {{30, frame < 5 ? 4 : 8, 20, 20}}, 8);
  }
  const std::vector<Cut> patches = cuts_of(files.rows("side", patch_keys));
  CHECK(std::ranges::count(patches, 0, &Cut::black) == 15);
  CHECK(std::ranges::count_if(patches, [](const Cut& cut) { return cut.black > 0.14 && cut.black < 0.29; }) ==
        5);
}

TEST_CASE("empty frames give patches, and one that fits nowhere shrinks or is counted") {
  const Collection files;
  write_boxed_frame(files, "a", {{0, 0, 80, 55}});
  const Rows shrunk = files.rows("side", patch_keys);
  CHECK(cells_in(shrunk, {column::left, column::height, column::width}) == Lines{"55 65 45"});
  CHECK_THAT(warnings_of(shrunk), says("smaller than their crop"));
  write_boxed_frame(files, "b", {});
  CHECK(cells_in(files.rows("side", patch_keys), {column::path, column::height, column::width}) ==
        Lines(2, "b.png 80 55"));
  write_boxed_frame(files, "a", {});
  CHECK(samples_in(files.rows("side", patch_keys)) == Lines{"a.png", "b.png"});
  write_boxed_frame(files, "a", {{0, 0, 80, 100}});
  write_boxed_frame(files, "b", {{0, 0, 80, 99}});
  CHECK_THAT(error_of([&] { files.rows("side", patch_keys); }), says("no frame has room for, left out: 2"));
}

TEST_CASE("in a large set, frames that share a border keep their patches clear of it") {
  const Collection files;
  write_boxed_frame(files, "a", {{30, 30, 20, 20}}, 8);
  for (int frame = 0; frame < 10'010; ++frame) {
    fs::create_hard_link(files / "frames/a.png", files / fmt::format("frames/{}.png", frame));
  }
  const RowFiles side(std::make_shared<Rows>(files.rows("side", patch_keys + "unannotated = 'empty'")));
  int64_t clear = 0;
  for (int64_t row = 0; row < side.size(); ++row) {
    clear += overlap(*side.query(row).region, {8, 8, 64, 84}) == side.query(row).region ? 1 : 0;
  }
  CHECK(clear == 10'011);
}

TEST_CASE("a crowded frame gives a patch for each finding") {
  const Collection files;
  std::vector<Region> boxes(80);
  for (int64_t at = 0; at < 80; ++at) {
    boxes[at] = {at / 10 * 10, at % 10 * 10, 3, 3 + at % 2};
  }
  write_boxed_frame(files, "a", boxes);
  const std::vector<Cut> patches = cuts_of(files.rows("side", patch_keys));
  CHECK(patches.size() >= 78);
  for (const Cut& patch : patches) {
    CHECK(std::ranges::none_of(boxes, [&](Region box) { return overlap(box, patch.region).height > 0; }));
  }
}

TEST_CASE("a run of the first release keeps its strips") {
  const Collection files;
  write_boxed_frame(files, "a", {{20, 10, 30, 30}});
  const auto side_of = [&](const std::string& start) {
    Settings settings(migrated(
        load_manifest(files.write("m.toml", start + "[data.side]\ntake = 'outside'\n" + patch_keys))));
    return cells_in(read_source(settings, "data.side").list_rows(), {column::height, column::width});
  };
  CHECK(side_of("format = 1\n") == Lines{"80 60"});
  CHECK(side_of("") == Lines{"30 30"});
}

const std::string tiny_model =
    "[encoder]\nplugin = 'resnet'\nwidth = 4\n[method]\nplugin = 'simclr'\nprojector = [8]\n"
    "[train]\nsteps = 2\nbatch_size = 4\n";

TEST_CASE("check and audit say what alone tells main from side") {
  struct Look {
    uint32_t size = 32;
    int light = 100;
    /// Pixels of this width and height share their noise.
    uint32_t grain = 1;
    /// Added to random blocks of eight.
    int blocks = 0;
  };
  const Collection files;
  const auto write_set = [&](const std::string& folder, const Look& look, int count) {
    fs::remove_all(files / folder);
    for (int image = 0; image < count; ++image) {
      PngSample sample{.width = look.size, .height = look.size};
      const auto noise = [&](uint32_t y, uint32_t x, uint32_t side, int reach) {
        return static_cast<int>(Random(image, folder, y / side, x / side).below(2 * reach + 1)) - reach;
      };
      for (uint32_t y = 0; y < look.size; ++y) {
        Values& row = sample.rows.emplace_back();
        for (uint32_t x = 0; x < look.size; ++x) {
          row.push_back(look.light + image + noise(y, x, look.grain, 10) + noise(y, x, 8, look.blocks));
        }
      }
      files.write(fmt::format("{}/{}.png", folder, image), png_file(sample));
    }
  };
  const fs::path manifest = files.write(
      "m.toml", "[data.main]\npath = 'main'\nsize = 32\n[data.side]\npath = 'side'\n" + tiny_model);
  const auto checked = [&](const Look& side, int count = 24) {
    write_set("main", {}, count);
    write_set("side", side, count);
    return succeed({"check", manifest});
  };
  CHECK_THAT(checked({}),
             says("cannot be told apart by any one of size, sharpness, compression, brightness") &&
                 !says("warning"));
  CHECK_THAT(checked({.light = 140}, 5), says("too few images") && !says("warning"));
  CHECK_THAT(checked({.size = 48}), says("by their size alone (AUC 1.00)") && !says("their brightness"));
  CHECK_THAT(checked({.grain = 3}), says("by their sharpness alone") && !says("their size"));
  CHECK_THAT(checked({.blocks = 40}), says("by their compression alone") && says("same format"));
  CHECK_THAT(checked({.light = 140}), says("apart by brightness alone"));
  succeed({"train", manifest, "--out", files / "run"});
  CHECK_THAT(succeed({"audit", files / "run"}), says("by their brightness alone"));
}

/// Of the share of main crops among the nearest cuts of other frames.
double auc_of_neighbours(std::vector<Cut> cuts, const std::vector<Cut>& side) {
  const size_t main_count = cuts.size();
  cuts.insert(cuts.end(), side.begin(), side.end());
  std::vector<int> votes;
  for (const Cut& cut : cuts) {
    std::vector<std::pair<double, size_t>> others;
    for (size_t index = 0; index < cuts.size(); ++index) {
      if (const Cut& other = cuts[index]; other.frame != cut.frame) {
        others.emplace_back(
            std::hypot(cut.region.height - other.region.height, cut.region.width - other.region.width,
                       300 * (std::cbrt(cut.black) - std::cbrt(other.black))),
            index);
      }
    }
    std::ranges::partial_sort(others, others.begin() + 50);
    votes.push_back(static_cast<int>(std::count_if(
        others.begin(), others.begin() + 50, [&](const auto& other) { return other.second < main_count; })));
  }
  double wins = 0;
  for (size_t ours = 0; ours < main_count; ++ours) {
    for (size_t theirs = main_count; theirs < cuts.size(); ++theirs) {
      wins += votes[ours] > votes[theirs] ? 1 : votes[ours] == votes[theirs] ? 0.5 : 0;
    }
  }
  return wins / static_cast<double>(main_count * side.size());
}

Rows shipped_rows(const std::string& manifest, const std::string& set, const Words& overrides = {}) {
  Settings settings(load_manifest(SIDELIGHT_SOURCE "/configs/" + manifest, overrides));
  return read_source(settings, "data." + set).list_rows();
}

TEST_CASE("on Kvasir-SEG, size and black tell strips from polyps, but not side patches") {
  real_data_or_skip("kvasir_seg/train/masks");
  const std::vector<Cut> main = cuts_of(shipped_rows("polyps/train.toml", "main"));
  const std::vector<Cut> side = cuts_of(shipped_rows("polyps/train.toml", "side"));
  CHECK((main.size() > 800 && side.size() > 800));
  CHECK(auc_of_neighbours(main, side) < 0.6);
  CHECK(auc_of_neighbours(main, cuts_of(shipped_rows("polyps/train.toml", "side",
                                                     {"data.side.side_samples=strips"}))) > 0.9);
}

TEST_CASE("the magnetic tiles train as they are published, with their masks as annotations") {
  real_data_or_skip("magnetic_tile/MT_Free/Imgs");
  const Rows main = shipped_rows("tiles/masks.toml", "main");
  const Lines labels = cells_in(main, {column::label});
  CHECK(std::set(labels.begin(), labels.end()) ==
        std::set<std::string>{"MT_Blowhole", "MT_Break", "MT_Crack", "MT_Fray", "MT_Uneven"});
  CHECK(cells_in(main, {column::group}) == cells_in(main, {column::path}));
  const Lines folders = cells_in(shipped_rows("tiles/masks.toml", "side"), {"folder"});
  CHECK(std::ranges::count(folders, "MT_Free/Imgs") > 300);
  const ScratchFolder files;
  const fs::path manifest = files.write("m.toml", "extends = '" SIDELIGHT_SOURCE
                                                  "/configs/tiles/masks.toml'\ndata.main.size = 16\n" +
                                                      tiny_model);
  succeed({"train", manifest, "--out", files / "run"});
  CHECK(read_json_lines(files / "run/metrics.jsonl").size() == 2);
}

}  // namespace
}  // namespace sidelight::testing
