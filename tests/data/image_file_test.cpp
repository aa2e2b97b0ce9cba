#include "formats/image_file.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "formats/png.hpp"
#include "formats/resize.hpp"
#include "samples.hpp"
#include "support/scratch.hpp"

using namespace sidelight;
using namespace sidelight::testing;
using Catch::Matchers::ContainsSubstring;

namespace {

Bitmap decode(const std::string& bytes) {
  const ScratchFolder folder;
  const fs::path file = folder.write("sample.img", bytes);
  Bitmap image = open_image_file(file)->read({});
  CHECK(open_image_file(file)->shape() == image.shape);
  return image;
}

Values decoded(const std::string& bytes) {
  const Bitmap image = decode(bytes);
  std::vector<uint8_t> picture(image.shape.values());
  convert(image, {image.shape.height, image.shape.width, image.shape.channels}, picture);
  return {picture.begin(), picture.end()};
}

std::string refusal(const std::string& bytes) {
  std::string message = error_of([&] { decode(bytes); });
  CHECK_THAT(message, ContainsSubstring("sample.img"));
  return message;
}

Values converted(ImageShape from, const Values& pixels, ImageShape to) {
  std::vector<uint8_t> result(to.bytes());
  convert({from, {pixels.begin(), pixels.end()}}, to, result);
  return {result.begin(), result.end()};
}

Values noise(ImageShape shape) {
  Random random(1, "noise");
  Values pixels(shape.bytes());
  std::ranges::generate(pixels, [&] { return static_cast<int>(random.below(256)); });
  return pixels;
}

int largest_difference(const Values& found, const Values& expected) {
  REQUIRE(found.size() == expected.size());
  int largest = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    largest = std::max(largest, std::abs(found[i] - expected[i]));
  }
  return largest;
}

double triangle_weight(int64_t input, int64_t output, int64_t inputs, int64_t outputs) {
  const double scale = static_cast<double>(inputs) / static_cast<double>(outputs);
  const double distance = static_cast<double>(input) + 0.5 - (static_cast<double>(output) + 0.5) * scale;
  return std::max(0.0, 1 - std::abs(distance) / std::max(scale, 1.0));
}

// The definition of the resize, as one sum over the whole input.
double resized_value(ImageShape from, const Values& pixels, ImageShape to, int64_t place) {
  const int64_t pixel = place / to.channels;
  double sum = 0;
  double total = 0;
  for (int64_t input = 0; input < from.height * from.width; ++input) {
    const double weight = triangle_weight(input / from.width, pixel / to.width, from.height, to.height) *
                          triangle_weight(input % from.width, pixel % to.width, from.width, to.width);
    sum += weight * pixels[input * from.channels + place % to.channels];
    total += weight;
  }
  return sum / total;
}

}  // namespace

TEST_CASE("every kind of PNG file gives 8-bit grey or RGB") {
  using enum PngColour;
  const std::string two_colours = png_chunk("PLTE", bytes_of({1, 2, 3, 40, 50, 60}));
  const std::string first_is_clear = png_chunk("tRNS", bytes_of({0}));

  CHECK(decoded(png_file({.width = 2, .rows = {{7, 200}}})) == Values{7, 200});
  CHECK(decoded(png_file({.width = 3, .depth = 1, .rows = {{0b1010'0000}}})) == Values{255, 0, 255});
  CHECK(decoded(png_file({.width = 2, .depth = 4, .rows = {{0x1f}}})) == Values{17, 255});
  CHECK(decoded(png_file({.width = 3, .depth = 16, .rows = {{0, 255, 128, 128, 255, 255}}})) ==
        Values{1, 128, 255});
  CHECK(decoded(png_file({.colour = grey_alpha, .rows = {{90, 0}}})) == Values{90});
  CHECK(decoded(png_file({.colour = rgb, .rows = {{1, 2, 3}}})) == Values{1, 2, 3});
  CHECK(decoded(png_file({.colour = rgba, .rows = {{9, 8, 7, 0}}})) == Values{9, 8, 7});
  CHECK(decoded(png_file({.colour = rgba, .depth = 16, .rows = {{9, 9, 8, 8, 7, 7, 0, 0}}})) ==
        Values{9, 8, 7});
  CHECK(decoded(png_file({.width = 2, .colour = palette, .chunks = two_colours, .rows = {{1, 0}}})) ==
        Values{40, 50, 60, 1, 2, 3});
  CHECK(decoded(png_file({.colour = palette, .chunks = two_colours + first_is_clear, .rows = {{0}}})) ==
        Values{1, 2, 3});
  CHECK(decoded(png_file({.width = 2, .height = 2, .interlaced = true, .rows = {{1}, {2}, {3, 4}}})) ==
        Values{1, 2, 3, 4});
  CHECK(decoded(png_file({.chunks = png_chunk("gAMA", big_endian(100'000)), .rows = {{50}}})) == Values{50});
}

TEST_CASE("a 16-bit PNG file keeps its values") {
  const Bitmap image = decode(png_file({.width = 2, .depth = 16, .rows = {{1, 2, 255, 254}}}));
  CHECK(image.shape == ImageShape{1, 2, 1, DType::u16});
  CHECK(image.pixels == std::vector<uint8_t>{2, 1, 254, 255});
}

TEST_CASE("write_png keeps every pixel") {
  const ScratchFolder folder;
  for (const ImageShape shape : {ImageShape{5, 7, 1}, ImageShape{32, 30, 3}}) {
    const Values values = noise(shape);
    const std::vector<uint8_t> pixels(values.begin(), values.end());
    write_png(folder / "out.png", shape, pixels);
    const Bitmap image = open_image_file(folder / "out.png")->read({});
    CHECK(image.shape == shape);
    CHECK(image.pixels == pixels);
  }
  const std::vector<uint8_t> four(4);
  CHECK_THROWS_AS(write_png(folder / "out.png", {2, 2, 3}, four), Error);
  CHECK_THAT(error_of([&] { write_png(folder / "absent/out.png", {2, 2, 1}, four); }),
             ContainsSubstring("absent/out.png"));
}

TEST_CASE("grey, colour, progressive and CMYK JPEG files give their pixels") {
  const ImageShape grey{9, 20, 1};
  const ImageShape colour{9, 20, 3};
  CHECK(decode(jpeg_file(colour, noise(colour))).shape == colour);
  CHECK(largest_difference(decoded(jpeg_file(grey, noise(grey))), noise(grey)) <= 2);
  CHECK(largest_difference(decoded(jpeg_file(colour, noise(colour))), noise(colour)) <= 4);
  CHECK(largest_difference(decoded(jpeg_file(colour, noise(colour), true)), noise(colour)) <= 4);
  CHECK(decoded(jpeg_file({1, 1, 4}, {255, 0, 100, 102})) == Values{102, 0, 40});
}

TEST_CASE("images are turned upright as their EXIF data ask") {
  const std::vector<Values> upright{
      {10, 20, 30, 40, 50, 60}, {30, 20, 10, 60, 50, 40}, {60, 50, 40, 30, 20, 10}, {40, 50, 60, 10, 20, 30},
      {10, 40, 20, 50, 30, 60}, {40, 10, 50, 20, 60, 30}, {60, 30, 50, 20, 40, 10}, {30, 60, 20, 50, 10, 40}};
  const std::string jpeg = jpeg_file({2, 3, 1}, upright[0]);
  for (int tag = 1; tag <= 8; ++tag) {
    CAPTURE(tag);
    const std::string png = png_file({.width = 3,
                                      .height = 2,
                                      .chunks = png_chunk("eXIf", exif_block(tag, true)),
                                      .rows = {{10, 20, 30}, {40, 50, 60}}});
    CHECK(decoded(png) == upright[tag - 1]);
    CHECK(decode(png).shape == (tag <= 4 ? ImageShape{2, 3, 1} : ImageShape{3, 2, 1}));
    CHECK(largest_difference(decoded(jpeg_with_exif(jpeg, exif_block(tag, false))), upright[tag - 1]) <= 2);
  }

  CHECK(decoded(jpeg_with_exif(jpeg, exif_block(9, true))) == decoded(jpeg));
  for (size_t length = 0; length < 20; ++length) {
    CHECK(decoded(jpeg_with_exif(jpeg, exif_block(6, true).substr(0, length))) == decoded(jpeg));
  }
}

TEST_CASE("a PNG file whose orientation comes too late to show in its shape is refused") {
  std::string png = plain_png(3, 2, 4);
  png.insert(png.find("IEND") - 4, png_chunk("eXIf", exif_block(6, true)));
  CHECK_THAT(refusal(png), ContainsSubstring("EXIF orientation follows the pixels"));
}

TEST_CASE("a JPEG file is decoded no smaller than the query allows") {
  const ScratchFolder folder;
  const ImageShape shape{130, 90, 3};
  Values ramp(shape.values());
  for (size_t i = 0; i < ramp.size(); ++i) {
    ramp[i] = static_cast<int>(i / 3 / 90 + i / 3 % 90);
  }
  const std::string jpeg = jpeg_with_exif(jpeg_file(shape, ramp), exif_block(6, true));
  const auto file = open_image_file(folder.write("ramp.jpg", jpeg));
  CHECK(file->read({.least_height = 11, .least_width = 16}).shape == ImageShape{11, 16, 3});
  CHECK(file->read({.least_height = 12, .least_width = 16}).shape == ImageShape{23, 33, 3});
  CHECK(file->read({.least_height = 8, .least_width = 66}).shape == ImageShape{90, 130, 3});

  Random random(1, "regions");
  for (int trial = 0; trial < 50; ++trial) {
    const Region region{random.below(40), random.below(60), 8 + random.below(42), 8 + random.below(62)};
    const Bitmap exact = file->read({.region = region});
    const Bitmap small = file->read({.region = region, .least_height = 6, .least_width = 6});
    REQUIRE(std::min(small.shape.height, small.shape.width) >= 6);
    const auto shrunken = [](const Bitmap& image) {
      return converted(image.shape, {image.pixels.begin(), image.pixels.end()}, {6, 6, 3});
    };
    // The ramp rises by 1 a pixel along each axis, and an edge moves by at most half of the factor.
    const int64_t factor = (region.height + small.shape.height / 2) / small.shape.height;
    CHECK(largest_difference(shrunken(small), shrunken(exact)) <= factor + 2);
  }
}

TEST_CASE("a region of a truncated JPEG file is exact or refused, and the shape needs only the header") {
  const ScratchFolder folder;
  const ImageShape shape{64, 32, 3};
  const std::string whole = jpeg_file(shape, noise(shape));
  const ImageQuery query{.region = Region{20, 4, 10, 10}};
  const Bitmap expected = open_image_file(folder.write("whole.jpg", whole))->read(query);
  int refused = 0;
  int exact = 0;
  for (size_t length = whole.find("\xff\xda") + 20; length < whole.size(); length += 97) {
    const auto file = open_image_file(folder.write("cut.jpg", whole.substr(0, length)));
    CHECK(file->shape() == shape);
    CHECK_THROWS_AS(file->read({.least_height = 8, .least_width = 4}), InputError);
    try {
      const Bitmap found = file->read(query);
      CHECK(found.pixels == expected.pixels);
      ++exact;
    } catch (const InputError&) {
      ++refused;
    }
  }
  CHECK(refused > 10);
  CHECK(exact > 10);
}

TEST_CASE("a query for what a file cannot give is refused") {
  const ScratchFolder folder;
  const fs::path path = folder.write("a.png", plain_png(3));
  const auto file = open_image_file(path);
  CHECK_THAT(error_of([&] { file->read({.item = 1}); }), says("no image 1"));
  CHECK_THAT(error_of([&] { file->read({.region = Region{0, 0, 0, 1}}); }), says("cannot cut a region"));
  CHECK_THAT(error_of([&] { file->read({.region = Region{0, 0, INT64_MAX, 9}}); }), says("the limits are"));
  CHECK_THAT(error_of([&] { open_image_file(path, "images"); }), says("has no array 'images'"));
  CHECK_THAT(error_of([&] { open_image_file(folder.path()); }), says("not a regular file"));
}

TEST_CASE("an image cut short anywhere is refused") {
  const ImageShape shape{8, 16, 1};
  for (const std::string& whole :
       {plain_png(3), jpeg_file(shape, noise(shape)), jpeg_file(shape, noise(shape), true)}) {
    const ScratchFolder folder;
    for (size_t length = 0; length < whole.size(); ++length) {
      CAPTURE(length);
      const fs::path file = folder.write("cut.img", whole.substr(0, length));
      CHECK_THAT(error_of([&] { open_image_file(file)->read({}); }), ContainsSubstring("cut.img"));
    }
  }
}

TEST_CASE("damaged and foreign files are refused with the reason") {
  CHECK_THAT(refusal(""), ContainsSubstring("is empty"));
  CHECK_THAT(refusal("<html>Not found</html>"), ContainsSubstring("not a PNG, JPEG, TIFF"));
  CHECK_THAT(refusal(png_file({.height = 2, .rows = {{1}}})), ContainsSubstring("damaged PNG"));

  std::string png = plain_png(3, 8, 8);
  png[png.find("IDAT") + 8] ^= 1;
  CHECK_THAT(refusal(png), ContainsSubstring("damaged PNG"));

  const ImageShape shape{32, 32, 3};
  std::string jpeg = jpeg_file(shape, noise(shape));
  CHECK_THAT(refusal(jpeg.substr(0, jpeg.size() / 2) + "\xff\xd9"), ContainsSubstring("damaged JPEG"));
  jpeg[jpeg.find("\xff\xc0") + 4] = 12;
  CHECK_THAT(refusal(jpeg), ContainsSubstring("12 bits"));
}

TEST_CASE("padding in a JPEG file is accepted, and left-over image data are not") {
  const ImageShape shape{16, 16, 3};
  const std::string jpeg = jpeg_file(shape, noise(shape));
  const auto with = [&](size_t place, const std::string& extra) {
    return std::string(jpeg).insert(place, extra);
  };

  CHECK(decoded(with(jpeg.find("\xff\xdb"), "junk")) == decoded(jpeg));
  CHECK(decoded(with(jpeg.size() - 2, std::string(40, '\0'))) == decoded(jpeg));
  CHECK(decoded(jpeg + "a camera's trailer") == decoded(jpeg));
  CHECK(decoded(with(jpeg.size() - 2, std::string(40, 'x'))) == decoded(jpeg));
  CHECK_THAT(refusal(with(jpeg.size() - 100, jpeg.substr(jpeg.size() - 300, 200))),
             ContainsSubstring("damaged JPEG"));
}

TEST_CASE("a header that claims an absurd size is refused") {
  CHECK_THAT(refusal(png_file({.width = 2'000'000'000, .height = 2'000'000'000, .rows = {{0}}})),
             ContainsSubstring("150 million pixels"));
  std::string jpeg = jpeg_file({1, 1, 1}, {0});
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, big_endian(60'000U << 16 | 60'000U));
  CHECK_THAT(refusal(jpeg), ContainsSubstring("60000 pixels wide"));
}

TEST_CASE("grey and colour convert to each other") {
  CHECK(converted({1, 2, 1}, {5, 250}, {1, 2, 3}) == Values{5, 5, 5, 250, 250, 250});
  CHECK(converted({1, 4, 3}, {255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255}, {1, 4, 1}) ==
        Values{76, 150, 29, 255});
  CHECK(converted({1, 2, 1}, {0, 100}, {1, 1, 3}) == Values{50, 50, 50});
}

TEST_CASE("measurements keep their scale, and only widen") {
  using enum DType;
  const auto as = []<typename Sample>(const Bitmap& image, ImageShape wanted, Sample) {
    std::vector<Sample> values(wanted.values());
    convert(image, wanted, {reinterpret_cast<uint8_t*>(values.data()), wanted.bytes()});
    return values;
  };
  const Bitmap bytes{{1, 2, 1}, {7, 255}};
  const Bitmap words{{1, 2, 1, u16}, {0xfc, 0xff, 0xff, 0xff}};
  const std::vector<float> values{-1000.5F, 3e6F};
  const auto* start = reinterpret_cast<const uint8_t*>(values.data());
  const Bitmap floats{{1, 2, 1, f32}, {start, start + 8}};

  CHECK(as(bytes, {1, 2, 1, u16}, uint16_t{}) == std::vector<uint16_t>{7, 255});
  CHECK(as(words, {1, 2, 1, f32}, 0.0F) == std::vector<float>{65532, 65535});
  CHECK(as(words, {1, 4, 1, u16}, uint16_t{}) == std::vector<uint16_t>{65532, 65533, 65534, 65535});
  CHECK(as(floats, {1, 1, 1, f32}, 0.0F) == std::vector<float>{1499499.75F});
  CHECK_THROWS_AS(as(floats, {1, 2, 1, u16}, uint16_t{}), InputError);
  CHECK_THROWS_AS(as(floats, {1, 2, 1}, uint8_t{}), InputError);
  CHECK_THROWS_AS(as(words, {1, 2, 3, u16}, uint16_t{}), InputError);
  CHECK_THROWS_AS(as(Bitmap{{1, 1, 2}, {1, 2}}, {1, 1, 3}, uint8_t{}), InputError);
  CHECK_THROWS_AS(as(Bitmap{{1, 1, 2, u16}, {1, 2, 3, 4}}, {1, 1, 2}, uint8_t{}), InputError);
}

TEST_CASE("channels are picked in the order given") {
  const Bitmap image{{1, 2, 2, DType::u16}, {1, 2, 3, 4, 5, 6, 7, 8}};
  const Bitmap picked = pick_channels(image, Integers{1, 0, 1});
  CHECK(picked.shape == ImageShape{1, 2, 3, DType::u16});
  CHECK(picked.pixels == std::vector<uint8_t>{3, 4, 1, 2, 3, 4, 7, 8, 5, 6, 7, 8});
  CHECK_THAT(error_of([&] { pick_channels(image, Integers{2}); }), says("no channel 2"));
}

TEST_CASE("resizing is bilinear and antialiased") {
  CHECK(converted({1, 2, 1}, {0, 100}, {1, 4, 1}) == Values{0, 25, 75, 100});
  CHECK(converted({4, 1, 1}, {0, 70, 140, 210}, {2, 1, 1}) == Values{50, 160});
  CHECK(converted({3, 7, 1}, Values(21, 255), {5, 2, 1}) == Values(10, 255));

  const ImageShape from{13, 9, GENERATE(1, 3, 13)};
  const Values pixels = noise(from);
  for (const auto& [height, width] : {std::pair{4, 4}, {17, 5}, {6, 7}, {13, 20}, {1, 1}}) {
    const ImageShape to{height, width, from.channels};
    const std::vector<float> found =
        Resizer(from, to.height, to.width)(std::vector<uint8_t>(pixels.begin(), pixels.end()));
    REQUIRE(found.size() == to.bytes());
    for (int64_t place = 0; place < std::ssize(found); ++place) {
      REQUIRE(std::abs(found[place] - resized_value(from, pixels, to, place)) < 1e-3);
    }
  }
}
