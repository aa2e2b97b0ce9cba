#include <catch2/catch_test_macros.hpp>

#include "data/sets/data_source.hpp"
#include "data/sets/image_part.hpp"
#include "formats/image_file.hpp"
#include "formats/mask.hpp"
#include "samples.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

Values mask_of(const std::string& bytes, int64_t level = 0) {
  const ScratchFolder folder;
  const Bitmap mask = read_mask(folder.write("mask", bytes), level);
  REQUIRE(mask.shape.channels == 1);
  return {mask.pixels.begin(), mask.pixels.end()};
}

TEST_CASE("a grey mask is compared at the file's own values, whatever its depth") {
  // Each holds 0, 1, 2 and 3.
  const std::vector<PngSample> samples{{.width = 4, .depth = 2, .rows = {{0b00011011}}},
                                       {.width = 4, .depth = 4, .rows = {{0x01, 0x23}}},
                                       {.width = 4, .depth = 8, .rows = {{0, 1, 2, 3}}},
                                       {.width = 4, .depth = 16, .rows = {{0, 0, 0, 1, 0, 2, 0, 3}}}};
  for (const PngSample& sample : samples) {
    CHECK(mask_of(png_file(sample)) == Values{0, 255, 255, 255});
    CHECK(mask_of(png_file(sample), 2) == Values{0, 0, 0, 255});
  }
  CHECK(mask_of(png_file({.width = 3, .depth = 1, .rows = {{0b10100000}}})) == Values{255, 0, 255});
  CHECK(mask_of(png_file({.width = 2, .depth = 16, .rows = {{1, 0, 1, 1}}}), 256) == Values{0, 255});
}

TEST_CASE("a palette mask is read by index, not by colour or transparency") {
  const std::string white_then_black =
      png_chunk("PLTE", bytes_of({255, 255, 255, 0, 0, 0})) + png_chunk("tRNS", bytes_of({255, 0}));
  PngSample sample{.width = 2, .colour = PngColour::palette, .chunks = white_then_black, .rows = {{0, 1}}};
  CHECK(mask_of(png_file(sample)) == Values{0, 255});
  sample.depth = 1;
  sample.rows = {{0b01000000}};
  CHECK(mask_of(png_file(sample)) == Values{0, 255});
}

TEST_CASE("any colour channel puts a pixel in a mask, and an opaque alpha channel does not") {
  CHECK(mask_of(png_file({.width = 2, .colour = PngColour::rgb, .rows = {{0, 0, 1, 0, 0, 0}}})) ==
        Values{255, 0});
  CHECK(mask_of(png_file({.width = 2, .colour = PngColour::rgba, .rows = {{0, 0, 0, 255, 0, 1, 0, 255}}})) ==
        Values{0, 255});
  CHECK(mask_of(png_file({.width = 2,
                          .colour = PngColour::grey_alpha,
                          .depth = 16,
                          .rows = {{0, 0, 255, 255, 0, 1, 255, 255}}})) == Values{0, 255});
}

TEST_CASE("a mask is read from an alpha channel that varies") {
  const auto layer = [](const Values& row) {
    return png_file({.width = 3, .colour = PngColour::rgba, .rows = {row}});
  };
  const Values middle{0, 255, 0};
  CHECK(mask_of(layer({0, 0, 0, 0, 0, 0, 0, 255, 0, 0, 0, 0})) == middle);
  CHECK(mask_of(layer({9, 9, 9, 0, 9, 9, 9, 255, 9, 9, 9, 0})) == middle);
  CHECK(mask_of(layer({0, 0, 0, 0, 0, 0, 0, 90, 0, 0, 0, 20}), 127) == middle);
  // White on black with a transparent corner, and the same from a tool that never sets alpha.
  CHECK(mask_of(layer({0, 0, 0, 255, 255, 255, 255, 255, 0, 0, 0, 0})) == middle);
  CHECK(mask_of(layer({0, 0, 0, 0, 255, 255, 255, 0, 0, 0, 0, 0})) == middle);
  CHECK(mask_of(layer({9, 9, 9, 0, 9, 9, 9, 0, 9, 9, 9, 0})) == Values(3, 0));
  const std::string blacks =
      png_chunk("PLTE", bytes_of(Values(6, 0))) + png_chunk("tRNS", bytes_of({255, 0}));
  CHECK(mask_of(png_file(
            {.width = 3, .colour = PngColour::palette, .chunks = blacks, .rows = {{1, 0, 1}}})) == middle);
  const std::string deep = png_file(
      {.width = 2, .colour = PngColour::grey_alpha, .depth = 16, .rows = {{0, 0, 0, 0, 0, 0, 255, 255}}});
  CHECK(mask_of(deep) == Values{0, 255});
  const ScratchFolder folder;
  CHECK(read_mask(folder.write("old", deep), 0, false).pixels == std::vector<uint8_t>{0, 0});
}

TEST_CASE("a mask may be interlaced, and is turned upright as its image is") {
  // Two rows of two pixels are stored as the first pixel, the second, and the second row.
  CHECK(mask_of(png_file({.width = 2,
                          .height = 2,
                          .depth = 1,
                          .interlaced = true,
                          .rows = {{0b10000000}, {0}, {0b01000000}}})) == Values{255, 0, 0, 255});
  const std::string mirrored = png_chunk("eXIf", exif_block(2, true));
  CHECK(mask_of(png_file({.width = 2, .chunks = mirrored, .rows = {{1, 0}}})) == Values{0, 255});
}

TEST_CASE("a JPEG mask needs a threshold above its noise") {
  const std::string jpeg = jpeg_file({1, 4, 1}, {0, 3, 250, 255});
  CHECK_THAT(error_of([&] { mask_of(jpeg); }), says("`mask_above = 127`"));
  CHECK(mask_of(jpeg, 127) == Values{0, 0, 255, 255});
}

TEST_CASE("a shrunken mask keeps its small areas, as shares of a pixel") {
  const ScratchFolder folder;
  const fs::path mask =
      folder.write("mask.png", png_file({.width = 2, .height = 2, .rows = {{1, 0}, {0, 0}}}));
  const auto masks = open_image_set({.path = mask, .mask_above = 0}, ImageShape{1, 1, 1});
  const auto images =
      open_image_set({.path = folder.write("image.png", plain_png(200))}, ImageShape{1, 1, 3});
  CHECK(pixels_of(*mask_images(images, masks, false), 0) == Values(3, 50));
  CHECK(pixels_of(*mask_images(images, masks, true), 0) == Values(3, 150));
}

TEST_CASE("a named set can serve as masks") {
  const ScratchFolder root;
  const ScopedVariable variable("SIDELIGHT_DATA", root.path().string());
  root.write("mnist/train-images-idx3-ubyte", mnist_images({1, 2}));
  root.write("mnist/train-labels-idx1-ubyte", mnist_labels({0, 0}));
  const auto masks = open_image_set({.dataset = "mnist", .mask_above = 1}, ImageShape{28, 28, 1});
  CHECK(pixels_of(*masks, 0) == Values(784, 0));
  CHECK(pixels_of(*masks, 1) == Values(784, 255));
}

}  // namespace
}  // namespace sidelight::testing
