#include <fmt/format.h>
#include <tiffio.h>
#include <catch2/catch_test_macros.hpp>

#include <array>

#include "base/random.hpp"
#include "base/text.hpp"
#include "data/tables/sheet.hpp"
#include "formats/pyramid.hpp"
#include "program.hpp"
#include "project.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// A tiled TIFF file with a square of `side` pixels for each letter: t for tissue, p for pale tissue, b for
/// black, g for a filled-in grey, w for white, and otherwise tinted glass. A resolution of 0 is not stated.
void write_slide(const Project& project, const std::string& name, const Names& plan, uint32_t side,
                 double micrometres) {
  TIFF* file = TIFFOpen(project.write(name, "").c_str(), "w");
  REQUIRE(file != nullptr);
  for (const auto [tag, value] : std::initializer_list<std::array<uint32_t, 2>>{
           {TIFFTAG_IMAGEWIDTH, side * static_cast<uint32_t>(plan[0].size())},
           {TIFFTAG_IMAGELENGTH, side * static_cast<uint32_t>(plan.size())},
           {TIFFTAG_TILEWIDTH, side},
           {TIFFTAG_TILELENGTH, side},
           {TIFFTAG_BITSPERSAMPLE, 8},
           {TIFFTAG_SAMPLESPERPIXEL, 3},
           {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB},
           {TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER}}) {
    TIFFSetField(file, tag, value);
  }
  for (const uint32_t tag : {TIFFTAG_XRESOLUTION, TIFFTAG_YRESOLUTION}) {
    TIFFSetField(file, tag, micrometres > 0 ? 1e4 / micrometres : 28.35);
  }
  const std::map<char, std::array<int, 3>> colours{{'t', {200, 120, 180}}, {'p', {228, 212, 226}},
                                                   {'b', {0, 0, 0}},       {'g', {128, 128, 128}},
                                                   {'w', {255, 255, 255}}, {'.', {232, 236, 240}}};
  Random random(1, name);
  std::vector<uint8_t> tile(size_t{3} * side * side);
  uint32_t index = 0;
  for (const char letter : join(plan, "")) {
    const int64_t grain = std::string_view("tp.").find(letter) == std::string_view::npos ? 1 : 5;
    for (size_t at = 0; at < tile.size(); ++at) {
      tile[at] = static_cast<uint8_t>(colours.at(letter)[at % 3] + random.below(grain));
    }
    TIFFWriteEncodedTile(file, index++, tile.data(), std::ssize(tile));
  }
  TIFFClose(file);
}

TEST_CASE("a folder of slides is tiled over its tissue, at one scale") {
  const Project project;
  write_slide(project, "slides/benign/a.tif", {".t.b.gww.p"}, 224, 0.5);
  write_slide(project, "slides/tumour/b.tif", {"bb.tt"}, 448, 0.25);
  write_slide(project, "slides/tumour/empty.tif", {"....."}, 448, 0.25);
  project.write_images({"slides/tumour/b_thumbnail.png"});
  const Rows rows = project.rows("path = 'slides'");
  CHECK(cells(rows, column::name) == Names{"benign/a.tif@224x224+224+0", "benign/a.tif@224x224+2016+0",
                                           "tumour/b.tif@448x448+1344+0", "tumour/b.tif@448x448+1792+0"});
  CHECK(cells(rows, column::label) == Names{"benign", "benign", "tumour", "tumour"});
  CHECK(cells(rows, column::group) == Names{"benign/a.tif", "benign/a.tif", "tumour/b.tif", "tumour/b.tif"});
  CHECK_THAT(join(rows.notes), says("patches of 112 micrometres, and the 4 of 20"));
  CHECK_THAT(warnings_of(rows),
             says("b_thumbnail.png") && says("without a whole patch of tissue") && says("empty.tif"));

  CHECK(project.rows("path = 'slides'\npatch_um = 56").table.rows() == 16);
  CHECK(project.rows("path = 'slides'\npatch_um = 56\n[data.test]\npath = 'slides/benign'", {}, "test")
            .table.rows() == 8);
  CHECK(project.rows("path = 'slides'\nmin_tissue = 0").table.rows() == 20);
  CHECK(project.rows("path = 'slides/benign'\ntile = false").table.rows() == 1);
  CHECK_THAT(project.refusal("path = 'slides'\npatch = 224"),
             says("differ in magnification") && says("patch_um = 112"));
  CHECK(project.rows("path = 'slides'\npatch = 224", {"data.main.patch_um=112"}).table.rows() == 4);
  CHECK_THAT(project.refusal("path = 'slides'\npatch_um = 500"), says("no patch of 500 micrometres fits"));
  CHECK_THAT(project.refusal("path = 'slides/tumour/empty.tif'"), says("`min_tissue`"));

  project.write("diagnoses.csv", "slide,patient\na,7\nb,8\n");
  CHECK(cells(project.rows("path = 'slides'\njoin = 'diagnoses.csv'\njoin_on = 'slide'"), column::group) ==
        Names{"7", "7", "8", "8"});
}

TEST_CASE("one slide is divided into blocks, and other images are tiled only on request") {
  const Project project;
  write_slide(project, "a.tif", {std::string(20, 't')}, 224, 0);
  const Rows rows = project.rows("path = 'a.tif'");
  CHECK(rows.table.rows() == 20);
  CHECK(distinct_cells(*rows.table.find(column::group)).size() > 3);
  CHECK_THAT(project.refusal("path = 'a.tif'\npatch_um = 112"), says("a.tif does not state its resolution"));
  CHECK(project.rows("path = 'a.tif'\npatch_um = 112\num_per_pixel = 1").table.rows() == 80);

  write_slide(project, "small.tif", {"tt"}, 64, 0.5);
  CHECK(project.rows("path = 'small.tif'").table.rows() == 1);
  CHECK(project.rows("path = 'small.tif'\npatch_um = 32").table.rows() == 2);
  project.write_images({"photos/a.png"}, 8, 12);
  CHECK_THAT(warnings_of(project.rows("path = 'photos'\npatch = 4")), says("`tile = true`"));
  CHECK(project.rows("path = 'photos'\npatch = 4\ntile = true\nmin_tissue = 0").table.rows() == 6);
}

TEST_CASE("points on slides of two magnifications need a patch in micrometres") {
  const Project project;
  write_slide(project, "a.tif", {"t"}, 64, 0.5);
  write_slide(project, "b.tif", {"t"}, 128, 0.25);
  write_slide(project, "c.tif", {"t"}, 64, 0.48);
  write_slide(project, "d.tif", {"t"}, 64, 0);
  project.write("points.csv", "path,x,y\na.tif,32,32\nb.tif,64,64\nc.tif,32,32\nd.tif,32,32\n");
  const std::string keys = "path = 'points.csv'\ncolumns = {x = 'x', y = 'y'}\n";
  CHECK_THAT(project.refusal(keys + "patch = 32"), says("b.tif has 0.25") && says("patch_um = 16"));
  CHECK(project.rows(keys + "patch = 32\nmixed_resolutions = true").table.rows() == 4);
  CHECK_THAT(warnings_of(project.rows(keys + "patch = 32\nwhere = 'x == 32'")), says("d.tif does not state"));
  CHECK(cells(project.rows(keys + "patch_um = 16\num_per_pixel = 1"), column::name) ==
        Names{"a.tif@32x32+16+16", "b.tif@64x64+32+32", "c.tif@33x33+16+16", "d.tif@16x16+24+24"});
  CHECK_THAT(project.refusal(keys + "patch = 32\npatch_um = 16"), says("cannot stand beside"));

  const fs::path manifest = project.write(
      "two.toml",
      "data.main = {path = 'a.tif', patch = 16}\ndata.side = {path = 'b.tif', patch = 16, ratio = 0.5}\n"
      "encoder = {plugin = 'resnet', depth = 18, width = 4}\nmethod.plugin = "
      "'vicreg'\ntrain.batch_size = 4\n");
  CHECK_THAT(succeed({"check", manifest}),
             says("data.side: its patches are 4 micrometres wide") && says("patch_um = 8"));
}

TEST_CASE("a region too large to hold is shrunk in parts, within a limit") {
  const auto ramp = [](size_t /*level*/, Region region) {
    Bitmap image = blank_bitmap({region.height, region.width, 1});
    for (int64_t row = 0; row < region.height; ++row) {
      std::fill_n(&image.pixels[row * region.width], region.width, (region.top + row) / 100);
    }
    return image;
  };
  const auto shrunk = [&](int64_t height, int64_t width) {
    const std::array levels{PyramidLevel{height, width}};
    return read_from_pyramid("big.tif", {1, 1, 1}, levels,
                             {.region = Region{0, 0, height, width}, .least_height = 200, .least_width = 30},
                             ramp);
  };
  const Bitmap image = shrunk(20'000, 4'000);
  REQUIRE(image.shape == ImageShape{200, 40, 1});
  for (const int row : {0, 34, 35, 120, 199}) {
    CHECK(image.pixels[row * 40 + 39] == row);
  }
  CHECK_THAT(error_of([&] { shrunk(100'000, 100'000); }), says("big.tif has no smaller level"));
}

}  // namespace
}  // namespace sidelight::testing
