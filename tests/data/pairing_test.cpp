#include "data/sets/pairing.hpp"

#include <catch2/catch_test_macros.hpp>

#include "samples.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

using Names = std::vector<std::string>;

constexpr ImageShape one_pixel{1, 1, 1};

std::shared_ptr<const ImageSet> partners_of(const DataSource& source, const DataSource& partner_source) {
  return open_partners(*open_image_set(source, one_pixel), source, partner_source, one_pixel);
}

struct TwoFolders : ScratchFolder {
  TwoFolders(const Names& images, const Names& partners) {
    for (const std::string& name : images) {
      write("images/" + name, plain_png(0));
    }
    int value = 0;
    for (const std::string& name : partners) {
      write("partners/" + name, plain_png(++value));
    }
  }

  std::shared_ptr<const ImageSet> pair(int64_t image_limit = 0, int64_t partner_limit = 0) const {
    return partners_of({.path = path() / "images", .limit = image_limit},
                       {.path = path() / "partners", .limit = partner_limit});
  }
  std::string refusal(int64_t image_limit = 0, int64_t partner_limit = 0) const {
    return error_of([&] { pair(image_limit, partner_limit); });
  }
};

TEST_CASE("folders pair by path without extension, even where that changes their order") {
  const TwoFolders folders({"x/a.jpg", "x/a.left.jpg", "y/a.jpg"}, {"x/a.left.png", "x/a.png", "y/a.png"});
  const auto partners = folders.pair();
  CHECK(names_of(*partners) == Names{"x/a.png", "x/a.left.png", "y/a.png"});
  CHECK(pixels_of(*partners, 0) == Values{2});
  CHECK(labels_of(*partners) == Values{0, 0, 1});
  CHECK(names_of(*folders.pair(1)) == Names{"x/a.png"});
  CHECK(names_of(*folders.pair(1, 1)) == Names{"x/a.png"});
  CHECK_THAT(folders.refusal(0, 2), says("y/a.jpg has no partner") && says("`limit`"));
}

TEST_CASE("the first file without a single partner is named") {
  const TwoFolders same_count({"a.png", "b.png", "c.png"}, {"a.png", "b_mask.png", "c_mask.png"});
  CHECK_THAT(same_count.refusal(), says("b.png in " + (same_count / "images").string() + " has no partner"));
  CHECK_THAT(TwoFolders({"x/a.png"}, {"y/a.png"}).refusal(), says("x/a.png in"));
  CHECK_THAT(TwoFolders({"a.png"}, {"a.jpg", "a.png"}).refusal(), says("a.jpg and a.png"));
  CHECK_THAT(TwoFolders({"a.jpg", "a.png"}, {"a.png"}).refusal(), says("a.jpg and a.png"));
}

TEST_CASE("partners may be left over, since the images may be one split of a folder") {
  CHECK(names_of(*TwoFolders({"b.png"}, {"a.png", "b.png"}).pair()) == Names{"b.png"});
}

TEST_CASE("images beyond the limit need no partner") {
  CHECK(names_of(*TwoFolders({"a.png", "b.png"}, {"a.jpg"}).pair(1)) == Names{"a.jpg"});
}

TEST_CASE("named sets pair by position if their sizes agree") {
  const ScratchFolder root;
  const ScopedVariable variable("SIDELIGHT_DATA", root.path().string());
  root.write("cifar-100-binary/train.bin", cifar_file({1, 2}, true));
  root.write("mnist/train-images-idx3-ubyte", mnist_images({10, 20, 30}));
  root.write("mnist/train-labels-idx1-ubyte", mnist_labels({0, 0, 0}));
  const DataSource two{.dataset = "cifar100"};
  const DataSource three{.dataset = "mnist"};
  const DataSource first_two{.dataset = "mnist", .limit = 2};

  CHECK(pixels_of(*partners_of(two, first_two), 1) == Values{20});
  CHECK(names_of(*partners_of(first_two, three)) == Names{"mnist/train/0", "mnist/train/1"});
  CHECK_THAT(error_of([&] { partners_of(two, three); }), says("mnist/train/2 has no partner"));
  CHECK_THAT(error_of([&] { partners_of(three, two); }), says("mnist/train/2 has no partner"));
}

}  // namespace
}  // namespace sidelight::testing
