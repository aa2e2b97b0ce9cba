// Masks as annotations.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <array>

#include "base/random.hpp"
#include "collection.hpp"
#include "formats/bitmap.hpp"
#include "samples.hpp"

namespace sidelight::testing {
namespace {

const std::string mask_keys = "path = 'frames'\nmasks = 'masks'\n";

struct Paint {
  Region region;
  Values colour{255};
};

/// Of the frames' size unless told. The background has a value for each channel.
Values painted(const std::vector<Paint>& paints, const Values& background = {0}, int64_t width = 100,
               int64_t height = 80) {
  Values pixels;
  for (int64_t at = 0; at < width * height; ++at) {
    const Values* colour = &background;
    for (const Paint& paint : paints) {
      colour = overlap(paint.region, {at / width, at % width, 1, 1}).height > 0 ? &paint.colour : colour;
    }
    pixels.insert(pixels.end(), colour->begin(), colour->end());
  }
  return pixels;
}

std::string png_of(const Values& pixels, uint32_t width = 100, uint32_t height = 80) {
  const size_t row_length = pixels.size() / height;
  constexpr std::array kinds{PngColour::grey, PngColour::grey_alpha, PngColour::rgb, PngColour::rgba};
  PngSample sample{.width = width, .height = height, .colour = kinds.at(row_length / width - 1)};
  for (size_t y = 0; y < height; ++y) {
    sample.rows.emplace_back(&pixels[y * row_length], &pixels[y * row_length] + row_length);
  }
  return png_file(sample);
}

/// Each pixel takes an eighth of each neighbour, across and then down.
Values softened(Values pixels) {
  const size_t channels = pixels.size() / 8000;
  for (const size_t step : {channels, 100 * channels}) {
    const Values before = pixels;
    for (size_t at = step; at + step < pixels.size(); ++at) {
      pixels[at] = (before[at - step] + 6 * before[at] + before[at + step]) / 8;
    }
  }
  return pixels;
}

/// With more noise than the best quality has.
std::string noisy_jpeg(Values pixels) {
  Random random(3, "noise");
  for (int& value : pixels) {
    value = std::clamp(value + (random.chance(0.02) ? static_cast<int>(random.below(61)) - 30 : 0), 0, 255);
  }
  return jpeg_file({80, 100, std::ssize(pixels) / 8000}, pixels);
}

const Region first_finding{10, 20, 30, 40};
const Region second_finding{50, 70, 20, 16};
const std::string plain_mask = png_of(painted({{first_finding}}));
const std::string empty_mask = png_of(painted({}));

Lines findings_in(const std::string& mask, const std::string& keys = "") {
  const Collection files;
  files.write_frame("frames/a.jpg");
  files.write("masks/a.png", mask);
  return cells_in(files.rows("main", mask_keys + keys),
                  {column::top, column::left, column::height, column::width, column::label});
}

TEST_CASE("a binary mask gives a box for each finding, however it is stored") {
  const auto both = [](const Values& colour, const Values& background) {
    return painted({{first_finding, colour}, {second_finding, colour}}, background);
  };
  const Values grey = both({255}, {0});
  for (const std::string& mask :
       {png_of(grey), png_of(both({1}, {0})), png_of(both({200, 0, 0}, {0, 0, 0})), png_of(softened(grey)),
        noisy_jpeg(grey), noisy_jpeg(softened(grey)), png_of(both({0, 255}, {0, 0})),
        png_of(both({0, 0, 0, 255}, {255, 255, 255, 0})),
        png_of(both({255, 255, 255, 90}, {255, 255, 255, 0})),
        png_of(softened(both({0, 0, 0, 255}, {0, 0, 0, 0}))), png_of(both({9, 9, 9, 255}, {0, 0, 0, 255}))}) {
    CHECK(findings_in(mask) == Lines{"10 20 30 40 finding", "50 70 20 16 finding"});
  }
}

TEST_CASE("each value or colour of a mask is a class, and soft edges are none") {
  const Values greys = painted({{first_finding, {255}}, {second_finding, {128}}});
  CHECK(findings_in(png_of(greys)) == Lines{"10 20 30 40 255", "50 70 20 16 128"});
  for (const std::string& mask : {png_of(greys), noisy_jpeg(greys), png_of(softened(greys))}) {
    const Lines found = findings_in(mask, "mask_classes = ['polyp: 255', 'tool: 128']");
    REQUIRE(found.size() == 2);
    CHECK((found[0].ends_with("polyp") && found[1] == "50 70 20 16 tool"));
  }
  const Values colours = painted({{first_finding, {255, 0, 0}}, {second_finding, {0, 255, 0}}}, {0, 0, 0});
  CHECK(findings_in(png_of(softened(colours))) == Lines{"10 20 30 40 #ff0000", "50 70 20 16 #00ff00"});
  const Lines named = findings_in(noisy_jpeg(colours), "mask_classes = ['polyp: #FF0000', 'tool: #00ff00']");
  REQUIRE(named.size() == 2);
  CHECK((named[0].ends_with("polyp") && named[1].ends_with("tool")));
  CHECK_THAT(error_of([&] { findings_in(plain_mask, "mask_classes = ['polyp: red']"); }),
             says("mask_classes") && says("'red'"));
}

TEST_CASE("in an exact mask, touching, thin and tiny findings are kept") {
  const std::string mask = png_of(
      painted({{{0, 0, 9, 9}, {1}}, {{0, 9, 9, 9}, {3}}, {{40, 5, 1, 50}, {2}}, {{70, 70, 1, 1}, {1}}}));
  CHECK(findings_in(mask) == Lines{"0 0 9 9 1", "0 9 9 9 3", "40 5 1 50 2", "70 70 1 1 1"});
  CHECK(findings_in(mask, "mask_classes = ['cell: *', 'background: 1, 2']") == Lines{"0 9 9 9 cell"});
  CHECK(findings_in(mask, "mask_above = 0\nmin_diagonal = 0.1") ==
        Lines{"0 0 9 18 finding", "40 5 1 50 finding"});
}

TEST_CASE("a mask's void gives no sample, and a white background must be declared") {
  const std::string outlined =
      png_of(painted({{{8, 18, 34, 44}}, {first_finding, {2}}, {second_finding, {7}}}));
  CHECK(findings_in(outlined) == Lines{"10 20 30 40 2", "50 70 20 16 7"});
  CHECK(findings_in(outlined, "mask_classes = ['rim: 255']").size() == 3);
  const std::string inverted = png_of(painted({{first_finding, {0}}}, {255}));
  CHECK_THAT(error_of([&] { findings_in(inverted); }), says("background: 255"));
  CHECK(findings_in(inverted, "mask_classes = ['background: 255', 'crack: 0']") ==
        Lines{"10 20 30 40 crack"});
}

TEST_CASE("a mask of another size is scaled, and one of another aspect ratio needs a key") {
  CHECK(findings_in(png_of(painted({{{5, 10, 15, 20}}}, {0}, 50, 40), 50, 40)) ==
        Lines{"10 20 30 40 finding"});
  const std::string square = png_of(painted({{{5, 8, 15, 16}}}, {0}, 40, 40), 40, 40);
  CHECK_THAT(error_of([&] { findings_in(square); }), says("a.png") && says("stretch_masks"));
  CHECK(findings_in(square, "stretch_masks = true") == Lines{"10 20 30 40 finding"});
}

TEST_CASE("masks are found beside their images or apart, and binary ones keep the folders' classes") {
  struct Layout {
    std::string frame;
    std::string mask;
    std::string keys;
  };
  const std::string together = "path = 'set'\nmasks = 'set'";
  for (const auto& [frame, mask, keys] : std::vector<Layout>{
           {"set/{}/Imgs/1.jpg", "set/{}/Imgs/1.png", together},
           {"set/{}/Imgs/1.jpg", "set/{}/Imgs/1.png", "path = 'set/*/Imgs/*.jpg'\nmasks = 'set'"},
           {"set/{}/Imgs/1.jpg", "set/{}/Imgs/1.png",
            "path = 'set/*/Imgs/*.jpg'\nmasks = 'set/*/Imgs/*.png'"},
           {"set/{}/a.1.jpg", "set/{}/a.1_Mask.png", together},
           {"set/{}/img_1.jpg", "set/{}/mask_1.png", together},
           {"set/{}/images/1.jpg", "set/{}/masks/1.png", together},
           {"set/images/{}/1.jpg", "set/masks/{}/1.png", "path = 'set/images'\nmasks = 'set'"},
           {"set/{}/1.jpg", "drawn/{}/1_segmentation.png", "path = 'set'\nmasks = 'drawn'"}}) {
    INFO(mask << " " << keys);
    const Collection files;
    for (const std::string name : {"crack", "dent", "sound"}) {
      files.write_frame(fmt::format(fmt::runtime(frame), name));
      files.write(fmt::format(fmt::runtime(mask), name), name == "sound" ? empty_mask : plain_mask);
    }
    const Rows main = files.rows("main", keys);
    CHECK(cells_in(main, {column::height, column::label}) == Lines{"30 crack", "30 dent"});
    CHECK(main.warnings.empty());
    CHECK(cells_in(files.rows("side", keys), {column::height, column::width}) == Lines(3, "30 40"));
  }
}

TEST_CASE("MVTec's layout gives defects, and its good parts as empty frames") {
  const Collection files;
  for (const char* frame : {"train/good", "test/good", "test/broken", "test/scratch"}) {
    files.write_frame(fmt::format("bottle/{}/000.jpg", frame));
  }
  files.write("bottle/ground_truth/broken/000_mask.png", plain_mask);
  files.write("bottle/ground_truth/scratch/000_mask.png", plain_mask);
  for (const std::string masks : {"bottle", "bottle/ground_truth"}) {
    const std::string keys = fmt::format("path = 'bottle'\nmasks = '{}'", masks);
    CHECK(cells_in(files.rows("main", keys), {column::split, column::label}) ==
          Lines{"test broken", "test scratch"});
    CHECK(cells_in(files.rows("side", keys), {"folder"}) ==
          Lines{"test/broken", "test/good", "test/scratch", "train/good"});
  }
}

TEST_CASE("a frame may have several masks or none, and a mask must have one frame") {
  const Collection files;
  files.write_frame("frames/x/a.jpg");
  files.write_frame("frames/x/b.jpg");
  files.write("masks/a_mask.png", plain_mask);
  files.write("masks/a_mask_1.png", png_of(painted({{second_finding}})));
  files.write("masks/c.png", plain_mask);
  const Rows main = files.rows("main", mask_keys);
  CHECK(cells_in(main, {column::name}) == Lines{"x/a.jpg#1", "x/a.jpg#2"});
  CHECK_THAT(warnings_of(main), says("masks without an image") && says("c.png") && says("x/b.jpg"));
  files.write_frame("frames/y/a.jpg");
  CHECK_THAT(error_of([&] { files.rows("main", mask_keys); }), says("x/a.jpg") && says("y/a.jpg"));
  CHECK_THAT(error_of([&] { files.rows("main", "path = 'frames'\nmasks = 'frames'"); }), says("no file in"));
  CHECK_THAT(error_of([&] { files.rows("main", mask_keys + "boxes = 'masks'"); }), says("keep one"));
}

TEST_CASE("main and side share one reading of the masks") {
  const Collection files;
  files.write_frame("frames/a.jpg");
  files.write("masks/a.png", plain_mask);
  const RowLister main = files.lister("main", mask_keys);
  const RowLister side = files.lister("side", mask_keys);
  CHECK(main().table.rows() == 1);
  fs::remove_all(files / "masks");
  CHECK(side().table.rows() == 1);
}

}  // namespace
}  // namespace sidelight::testing
