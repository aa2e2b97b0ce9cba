#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "data/sets/data_source.hpp"
#include "samples.hpp"
#include "support/scratch.hpp"

using namespace sidelight;
using namespace sidelight::testing;
using Catch::Matchers::ContainsSubstring;

namespace {

using Names = std::vector<std::string>;

constexpr ImageShape one_grey_pixel{1, 1, 1};

std::shared_ptr<const ImageSet> open_path(const fs::path& path,
                                          std::optional<ImageShape> shape = one_grey_pixel) {
  return open_image_set({.path = path}, shape);
}

void write_images(const ScratchFolder& folder, const Names& names) {
  for (const std::string& name : names) {
    folder.write(name, plain_png(1));
  }
}

ImageShape shape_chosen_for(const std::vector<std::pair<uint32_t, uint32_t>>& sizes) {
  const ScratchFolder folder;
  int count = 0;
  for (const auto& [height, width] : sizes) {
    folder.write(std::to_string(count++) + ".png", plain_png(0, height, width));
  }
  return open_path(folder.path(), std::nullopt)->shape();
}

}  // namespace

TEST_CASE("a folder is in bytewise path order and labelled by its first level") {
  const ScratchFolder folder;
  const Names sorted{"Zebra/1.png", "cat-big/1.png",       "cat/10.png",
                     "cat/2.PNG",   "cat/deep/er/a b.png", "été/猫.png"};
  for (int index = 5; index >= 0; --index) {
    folder.write(sorted[index], plain_png(10 * index));
  }
  fs::create_directory(folder / "empty");

  const auto set = open_path(folder / "");
  REQUIRE(names_of(*set) == sorted);
  CHECK(set->classes() == Names{"Zebra", "cat", "cat-big", "été"});
  CHECK(labels_of(*set) == Values{0, 2, 1, 1, 1, 3});
  for (int index = 0; index < 6; ++index) {
    CHECK(pixels_of(*set, index) == Values{10 * index});
  }

  const auto one_of_each = open_image_set({.path = folder.path(), .limit = 4}, one_grey_pixel);
  CHECK(labels_of(*one_of_each) == Values{0, 2, 1, 3});
  CHECK(one_of_each->classes() == set->classes());
  CHECK(open_image_set({.path = folder.path(), .limit = 100}, one_grey_pixel)->size() == 6);

  folder.write("loose.png", plain_png(0));
  CHECK(labels_of(*open_path(folder.path())) == Values{0, 2, 1, 1, 1, -1, 3});
}

TEST_CASE("hidden files and junk are left out") {
  const ScratchFolder folder;
  write_images(folder,
               {"a/x.png", "a/._x.png", ".ipynb_checkpoints/x.png", "__MACOSX/a/x.png", "a/.old.tif"});
  for (const char* name : {".DS_Store", "a/Thumbs.db", "labels.csv", "README"}) {
    folder.write(name, "junk");
  }
  const auto set = open_path(folder.path());
  CHECK(names_of(*set) == Names{"a/x.png"});
  CHECK(set->classes() == Names{"a"});
}

TEST_CASE("content decides the codec, and files of any size and colour get the wanted shape") {
  const ScratchFolder folder;
  folder.write("a.JPG", png_file({.colour = PngColour::rgb, .rows = {{1, 2, 3}}}));
  folder.write("b.png", jpeg_file({8, 24, 1}, Values(192, 77)));
  folder.write("c", plain_png(9, 5, 3));

  const auto set = open_path(folder.path(), ImageShape{1, 2, 3});
  REQUIRE(set->size() == 3);
  CHECK(pixels_of(*set, 0) == Values{1, 2, 3, 1, 2, 3});
  CHECK(pixels_of(*set, 1) == Values(6, 77));
  CHECK(pixels_of(*set, 2) == Values(6, 9));
}

TEST_CASE("links are followed, and each folder is listed once") {
  const ScratchFolder folder;
  write_images(folder,
               {"set/b/1.png", "set/c/2.png", "elsewhere/far/3.png", "elsewhere/4.png", "unrelated/5.png"});
  fs::create_directory_symlink("../elsewhere/far", folder / "set/linked");
  fs::create_symlink("../../elsewhere/4.png", folder / "set/b/4.png");
  fs::create_directory_symlink("b", folder / "set/alias");
  fs::create_directory_symlink("../c", folder / "set/b/across");
  fs::create_directory_symlink("../b", folder / "set/c/back");
  fs::create_directory_symlink("..", folder / "set/b/up");
  fs::create_directory_symlink("..", folder / "set/out");
  fs::create_directory_symlink("..", folder / "elsewhere/far/up");
  fs::create_symlink("itself", folder / "set/itself");
  fs::create_directory_symlink("set", folder / "entrance");

  const Names expected{"b/1.png", "b/4.png", "c/2.png", "linked/3.png"};
  CHECK(names_of(*open_path(folder / "set")) == expected);
  CHECK(names_of(*open_path(folder / "entrance")) == expected);

  fs::create_directory_symlink("../unmounted", folder / "set/lost");
  CHECK_THAT(error_of([&] { open_path(folder / "set"); }), ContainsSubstring("set/lost leads nowhere"));
}

TEST_CASE("one image is a set of one") {
  const ScratchFolder folder;
  const auto set = open_path(folder.write("a/only.png", plain_png(4, 1, 2)), std::nullopt);
  CHECK(names_of(*set) == Names{"only.png"});
  CHECK(set->classes().empty());
  CHECK(pixels_of(*set, 0) == Values(6, 4));
  CHECK_THAT(error_of([&] { open_path(folder.write("notes.txt", "text")); }), ContainsSubstring("notes.txt"));
}

TEST_CASE("without a shape, a folder gets one that suits its files") {
  CHECK(shape_chosen_for({{30, 256}, {30, 256}}) == ImageShape{30, 256, 3});
  CHECK(shape_chosen_for({{100, 400}}) == ImageShape{200, 200, 3});
  CHECK(shape_chosen_for({{257, 257}}) == ImageShape{224, 224, 3});
  CHECK(shape_chosen_for({{90, 90}, {8, 8}, {16, 64}}) == ImageShape{32, 32, 3});
}

TEST_CASE("a damaged image fails when it is read, from the disk or from memory") {
  const ScratchFolder folder;
  folder.write("a.png", "");
  CHECK_THAT(error_of([&] { open_path(folder.path(), std::nullopt); }), ContainsSubstring("a.png is empty"));

  folder.write("b.png", plain_png(8));
  const auto on_disk = open_path(folder.path(), std::nullopt);
  for (const auto& set : {on_disk, keep_in_memory(on_disk, 1000, 2)}) {
    CHECK_THAT(error_of([&] { pixels_of(*set, 0); }), ContainsSubstring("a.png is empty"));
    CHECK(pixels_of(*set, 1) == Values(12, 8));
  }
}

TEST_CASE("keep_in_memory reads the files once, if they fit") {
  const ScratchFolder folder;
  folder.write("set/a/1.png", plain_png(11));
  folder.write("set/b/2.png", plain_png(22));
  const auto on_disk = open_path(folder / "set", ImageShape{2, 2, 1});
  CHECK(keep_in_memory(on_disk, 7, 2) == on_disk);

  const auto kept = keep_in_memory(on_disk, 8, 2);
  fs::remove_all(folder / "set");
  CHECK(pixels_of(*kept, 0) == Values(4, 11));
  CHECK(pixels_of(*kept, 1) == Values(4, 22));
  CHECK(names_of(*kept) == Names{"a/1.png", "b/2.png"});
  CHECK(labels_of(*kept) == Values{0, 1});
  CHECK(kept->classes() == Names{"a", "b"});
}

TEST_CASE("a path without usable images says what is wrong") {
  const ScratchFolder folder;
  const auto refusal = [&](const char* inside) { return error_of([&] { open_path(folder / inside); }); };
  CHECK_THAT(error_of<MissingData>([&] { open_path(folder / "absent"); }),
             ContainsSubstring("absent does not exist"));

  folder.write("text/notes.txt", "text");
  CHECK_THAT(refusal("text"), ContainsSubstring("no images in " + (folder / "text").string()));

  write_images(folder, {"mixed/a.png", "mixed/b.HEIC", "mixed/c.avif"});
  CHECK_THAT(refusal("mixed"), ContainsSubstring("mixed/b.HEIC") && ContainsSubstring("2 such files") &&
                                   ContainsSubstring("convert to PNG"));

  folder.write("ten/inner/data_batch_1.bin", cifar_file({0}));
  folder.write("hundred/train.bin", cifar_file({0}, true));
  folder.write("hundred/test.bin", cifar_file({0}, true));
  folder.write("digits/train-images-idx3-ubyte.gz", gzipped(mnist_images({0})));
  CHECK_THAT(refusal("ten/inner"), ContainsSubstring("dataset = \"cifar10\""));
  CHECK_THAT(refusal("ten"), ContainsSubstring("dataset = \"cifar10\""));
  CHECK_THAT(refusal("hundred"), ContainsSubstring("dataset = \"cifar100\""));
  CHECK_THAT(refusal("digits"), ContainsSubstring("dataset = \"mnist\""));
}

TEST_CASE("a source or shape that makes no sense is refused") {
  const auto refusal = [](const DataSource& source, ImageShape shape) {
    return error_of([&] { open_image_set(source, shape); });
  };
  CHECK_THAT(refusal({}, one_grey_pixel), ContainsSubstring("either `path` or `dataset`"));
  CHECK_THAT(refusal({.path = "a", .dataset = "mnist"}, one_grey_pixel), ContainsSubstring("not both"));
  CHECK_THAT(refusal({.path = "a", .limit = -1}, one_grey_pixel), ContainsSubstring("`limit`"));
  CHECK_THAT(refusal({.path = "a"}, {8, 8, 4}), ContainsSubstring("`channels`"));
  CHECK_THAT(refusal({.path = "a"}, {8, 0, 3}), ContainsSubstring("`size`"));
  CHECK_THAT(refusal({.path = "a"}, {1LL << 40, 1LL << 40, 3}), ContainsSubstring("`size`"));
}

TEST_CASE("real folders of JPEG and PNG files are read whole") {
  const auto satellite = open_path(real_data_or_skip("eurosat_rgb"), std::nullopt);
  CHECK(satellite->shape() == ImageShape{64, 64, 3});
  CHECK(satellite->classes().front() == "AnnualCrop");
  const auto tissue = open_path(real_data_or_skip("nct_crc_png"), std::nullopt);
  CHECK(tissue->shape() == ImageShape{224, 224, 3});
  for (const auto& set : {satellite, tissue}) {
    for (int64_t index = 0; index < set->size(); ++index) {
      CHECK_NOTHROW(pixels_of(*set, index));
    }
  }
}
