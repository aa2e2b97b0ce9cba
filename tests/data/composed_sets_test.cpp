// mnist_cifar, the banded sets and contaminated cifar10.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <numeric>
#include <set>

#include "data/catalogue/named_sets.hpp"
#include "samples.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

using Randomised = MnistCifarVariant::Randomised;

constexpr int half_bytes = 32 * 32 * 3;

/// Test splits of 250 digits and 200 pictures. Image i is filled with i, and its class is i % 10.
struct NumberedSets {
  ScratchFolder root;
  ScopedVariable variable{"SIDELIGHT_DATA", root.path().string()};

  NumberedSets() {
    Values numbers(250);
    std::iota(numbers.begin(), numbers.end(), 0);
    Values labels;
    std::string pictures;
    for (const int number : numbers) {
      labels.push_back(number % 10);
      if (number < 200) {
        pictures += bytes_of({number % 10}) + bytes_of(Values(half_bytes, number));
      }
    }
    root.write("cifar-10-batches-bin/test_batch.bin", pictures);
    root.write("mnist/t10k-images-idx3-ubyte", mnist_images(numbers));
    root.write("mnist/t10k-labels-idx1-ubyte", mnist_labels(labels));
  }
};

std::shared_ptr<const ImageSet> open_test_split(DataSource source) {
  source.split = "test";
  return open_image_set(source, std::nullopt);
}

/// The numbers of the images that each half shows.
struct Halves {
  Values digits;
  Values pictures;
};

Halves halves_of(MnistCifarVariant variant) {
  const auto set = open_test_split({.dataset = "mnist_cifar", .mnist_cifar = variant});
  Halves halves;
  for (int64_t index = 0; index < set->size(); ++index) {
    REQUIRE(set->label(index) == index % 2);
    const Values pixels = pixels_of(*set, index);
    halves.digits.push_back(pixels[3 * 32 * 16 + 3 * 16]);
    halves.pictures.push_back(pixels.back());
  }
  return halves;
}

/// How many of the numbered images are of the class that their position's label calls for.
int count_matching(const Values& numbers, const Values& classes) {
  int count = 0;
  for (size_t index = 0; index < numbers.size(); ++index) {
    count += numbers[index] % 10 == classes[index % 2] ? 1 : 0;
  }
  return count;
}

TEST_CASE("mnist_cifar stacks a padded digit on a picture") {
  const NumberedSets sets;
  CHECK(named_set_shape("mnist_cifar") == ImageShape{64, 32, 3});
  const auto set = open_test_split({.dataset = "mnist_cifar"});
  REQUIRE(set->shape() == ImageShape{64, 32, 3});
  CHECK(set->classes().size() == 2);
  CHECK(set->name(3) == "mnist_cifar/test/3");

  // The second one, above the second truck.
  Values expected(half_bytes, 0);
  for (int64_t y = 2; y < 30; ++y) {
    std::fill_n(&expected[3 * (32 * y + 2)], 3 * 28, 11);
  }
  expected.insert(expected.end(), half_bytes, 19);
  CHECK(pixels_of(*set, 3) == expected);
}

TEST_CASE("a banded set has a padded digit as its picture's fourth band") {
  const NumberedSets sets;
  const auto set = open_test_split({.dataset = "banded_digits"});
  REQUIRE(set->shape() == named_set_shape("banded_pictures"));
  CHECK(set->size() == 200);
  Values expected;
  for (int y = 0; y < 32; ++y) {
    for (int x = 0; x < 32; ++x) {
      const int digit = std::min(x, y) >= 2 && std::max(x, y) < 30 ? 17 : 0;
      // Each sample has two bytes.
      expected.insert(expected.end(), {17, 0, 17, 0, 17, 0, digit, 0});
    }
  }
  CHECK(pixels_of(*set, 17) == expected);
  CHECK(pixels_of(*open_test_split({.dataset = "banded_pictures"}), 17) == expected);
  CHECK(set->label(17) == 7);
}

TEST_CASE("mnist_cifar uses each image once, up to the smallest pool") {
  const NumberedSets sets;
  const Halves original = halves_of({});
  CHECK(original.digits.size() == 40);
  CHECK(std::set(original.digits.begin(), original.digits.end()).size() == 40);
  CHECK(std::set(original.pictures.begin(), original.pictures.end()).size() == 40);
  CHECK(count_matching(original.digits, {0, 1}) == 40);
  CHECK(count_matching(original.pictures, {1, 9}) == 40);
  CHECK(count_matching(halves_of({.new_pictures = true}).pictures, {2, 3}) == 40);

  sets.root.write("cifar-10-batches-bin/test_batch.bin", cifar_file({9, 9, 1, 9, 2}));
  CHECK(halves_of({}).digits.size() == 2);
  CHECK_THAT(error_of([] { halves_of({.new_pictures = true}); }), says("class 3 of CIFAR-10"));
}

TEST_CASE("randomising mnist_cifar shuffles one half across the classes, the same way each time") {
  const NumberedSets sets;
  const Halves plain = halves_of({});
  const Halves random_digits = halves_of({.randomised = Randomised::mnist});
  CHECK(random_digits.pictures == plain.pictures);
  CHECK(std::ranges::is_permutation(random_digits.digits, plain.digits));
  CHECK(std::abs(count_matching(random_digits.digits, {0, 1}) - 20) <= 8);
  CHECK(halves_of({.randomised = Randomised::mnist}).digits == random_digits.digits);

  const Halves random_pictures = halves_of({.randomised = Randomised::cifar});
  CHECK(random_pictures.digits == plain.digits);
  CHECK(std::ranges::is_permutation(random_pictures.pictures, plain.pictures));
  CHECK(std::abs(count_matching(random_pictures.pictures, {1, 9}) - 20) <= 8);
}

TEST_CASE("real mnist_cifar is as large as its smallest pool allows") {
  real_data_or_skip("cifar-10-batches-bin");
  real_data_or_skip("mnist");
  constexpr int64_t test_zeros = 980;
  const int64_t pictures_per_class = open_test_split({.dataset = "cifar10"})->size() / 10;
  CHECK(open_test_split({.dataset = "mnist_cifar"})->size() == 2 * std::min(test_zeros, pictures_per_class));
}

/// Requires that each image is either plain or that of c_cifar10.
std::set<int64_t> replaced_in(const DataSource& source) {
  const auto set = open_test_split(source);
  const auto plain = open_test_split({.dataset = "cifar10", .limit = source.limit});
  const auto overlaid = open_test_split({.dataset = "c_cifar10", .centre_digits = source.centre_digits});
  REQUIRE(labels_of(*set) == labels_of(*plain));
  std::set<int64_t> replaced;
  for (int64_t index = 0; index < set->size(); ++index) {
    if (const Values pixels = pixels_of(*set, index); pixels != pixels_of(*plain, index)) {
      REQUIRE(pixels == pixels_of(*overlaid, index));
      replaced.insert(index);
    }
  }
  return replaced;
}

TEST_CASE("contamination replaces an exact share of the images in use, nested as it grows") {
  const NumberedSets sets;
  sets.root.write("mnist/t10k-images-idx3-ubyte", mnist_images(Values(250, 255)));
  for (const auto& [limit, used] : {std::pair{0, 200}, std::pair{40, 40}, std::pair{1000, 200}}) {
    std::set<int64_t> fewer;
    for (const int percent : {0, 5, 50, 100}) {
      const std::set<int64_t> replaced =
          replaced_in({.dataset = "cifar10", .limit = limit, .contamination = percent / 100.0});
      CHECK(std::ssize(replaced) == used * percent / 100);
      CHECK(std::ranges::includes(replaced, fewer));
      fewer = replaced;
    }
  }
  CHECK(replaced_in({.dataset = "cifar10", .centre_digits = true, .contamination = 0.1}) ==
        replaced_in({.dataset = "cifar10", .contamination = 0.1}));
}

TEST_CASE("cifar10 needs MNIST only when it is contaminated") {
  const NumberedSets sets;
  fs::remove_all(sets.root / "mnist");
  CHECK(open_test_split({.dataset = "cifar10"})->size() == 200);
  CHECK_THAT(error_of<MissingData>([] { open_test_split({.dataset = "cifar10", .contamination = 0.5}); }),
             says("`sidelight data get c_cifar10`"));
}

}  // namespace
}  // namespace sidelight::testing
