#include "data/catalogue/named_sets.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "samples.hpp"
#include "support/scratch.hpp"

using namespace sidelight;
using namespace sidelight::testing;
using Catch::Matchers::ContainsSubstring;

namespace {

using Names = std::vector<std::string>;

const Values every_digit{0, 1, 2, 3, 4, 5, 6, 7, 8, 9};

// A digit's images are squares of one brightness, so an overlay shows which digit and split it came from.
int ink_of(int digit, const std::string& split) {
  return (split == "train" ? 255 : 245) - 20 * digit;
}

/// Small CIFAR-10 and MNIST folders under $SIDELIGHT_DATA.
struct SmallSets {
  ScratchFolder root;
  ScopedVariable variable{"SIDELIGHT_DATA", root.path().string()};

  SmallSets() {
    for (int batch = 1; batch <= 5; ++batch) {
      root.write("cifar-10-batches-bin/data_batch_" + std::to_string(batch) + ".bin",
                 cifar_file(Values(batch, batch)));
    }
    root.write("cifar-10-batches-bin/test_batch.bin", cifar_file({9, 0}));
    for (const auto& [split, prefix] : {std::pair{"train", "mnist/train"}, std::pair{"test", "mnist/t10k"}}) {
      Values inks;
      for (const int digit : every_digit) {
        inks.push_back(ink_of(digit, split));
      }
      root.write(std::string(prefix) + "-images-idx3-ubyte.gz", gzipped(mnist_images(inks)));
      root.write(std::string(prefix) + "-labels-idx1-ubyte", mnist_labels(every_digit));
    }
  }

  /// Replaces one file, and returns the error that opening the training split then gives.
  std::string refusal(const std::string& dataset, const fs::path& file, const std::string& content) const {
    const std::string original = fs::exists(root / file) ? read_file(root / file) : "";
    root.write(file, content);
    std::string message = error_of([&] { open_image_set({.dataset = dataset}, std::nullopt); });
    root.write(file, original);
    CHECK_THAT(message,
               ContainsSubstring(file.string()) && ContainsSubstring("sidelight data get " + dataset));
    return message;
  }
};

std::shared_ptr<const ImageSet> open_whole(const DataSource& source) {
  return open_image_set(source, std::nullopt);
}

Values cifar_pixels(int label) {
  Values pixels(size_t{32} * 32 * 3);
  for (int place = 0; place < std::ssize(pixels); ++place) {
    pixels[place] = cifar_value(label, place / 96, place / 3 % 32, place % 3);
  }
  return pixels;
}

struct Square {
  int top = 0;
  int left = 0;
  int side = 0;
};

/// Requires that `pixels` are `background` with one square of `ink` blended onto it.
Square find_square(const Values& pixels, const Values& background, int ink) {
  Values changed;
  for (int place = 0; place < std::ssize(pixels); place += 3) {
    if (pixels[place] != background[place]) {
      changed.push_back(place / 3);
    }
  }
  REQUIRE(!changed.empty());
  const Square square{changed.front() / 32, changed.front() % 32,
                      changed.back() / 32 - changed.front() / 32 + 1};
  Values expected = background;
  for (int y = square.top; y < square.top + square.side; ++y) {
    for (int place = 3 * (32 * y + square.left); place < 3 * (32 * y + square.left + square.side); ++place) {
      expected.at(place) = static_cast<int>(std::lround((1 - ink / 255.0) * expected.at(place) + ink));
    }
  }
  REQUIRE(pixels == expected);
  return square;
}

std::vector<double> channel_means(const ImageSet& set) {
  const size_t channels = set.shape().channels;
  std::vector<double> means(channels);
  std::vector<uint8_t> pixels(set.shape().bytes());
  const double share = 1.0 / static_cast<double>(set.size() * set.shape().height * set.shape().width);
  for (int64_t index = 0; index < set.size(); ++index) {
    set.read(index, pixels);
    for (size_t place = 0; place < pixels.size(); ++place) {
      means[place % channels] += share * pixels[place];
    }
  }
  return means;
}

}  // namespace

TEST_CASE("names and shapes are known without the data") {
  const ScopedVariable unset("SIDELIGHT_DATA", std::nullopt);
  CHECK(named_set_names() == Names{"cifar10", "cifar100", "mnist", "c_cifar10", "u_cifar10", "mnist_cifar",
                                   "banded_digits", "banded_pictures"});
  CHECK(named_set_shape("mnist") == ImageShape{28, 28, 1});
  CHECK(named_set_shape("u_cifar10") == ImageShape{32, 32, 3});
  CHECK(named_set_has_digits("c_cifar10"));
  CHECK(!named_set_has_digits("mnist"));
  CHECK_THAT(error_of([] { open_whole({.dataset = "cifar-100"}); }),
             ContainsSubstring("did you mean 'cifar100'"));
  CHECK_THAT(error_of([] { open_whole({.dataset = "mnist", .split = "val"}); }),
             ContainsSubstring("no split 'val'"));
}

TEST_CASE("absent data say how to get them") {
  const auto missing = [] { return error_of<MissingData>([] { open_whole({.dataset = "c_cifar10"}); }); };
  const std::string command = "`sidelight data get c_cifar10`";
  for (const std::optional<std::string>& value :
       {std::optional<std::string>(), std::optional<std::string>("")}) {
    const ScopedVariable variable("SIDELIGHT_DATA", value);
    CHECK_THAT(missing(), ContainsSubstring("set SIDELIGHT_DATA") && ContainsSubstring(command));
    CHECK_THROWS_AS(data_root(), MissingData);
  }

  const SmallSets sets;
  CHECK(data_root() == sets.root.path());
  fs::remove_all(sets.root / "mnist");
  CHECK_THAT(missing(), ContainsSubstring((sets.root / "mnist").string()) && ContainsSubstring(command));
  fs::create_directory(sets.root / "mnist");
  CHECK_THAT(missing(), ContainsSubstring(command));
}

TEST_CASE("CIFAR-10 joins its batches and interleaves its planes") {
  const SmallSets sets;
  sets.root.write("cifar-10-batches-bin/batches.meta.txt", "a\r\nb\n\nc\nd\ne\nf\ng\nh\ni\nj\n\n");
  const auto train = open_whole({.dataset = "cifar10"});
  const Values labels{1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 5, 5};
  REQUIRE(labels_of(*train) == labels);
  for (int64_t index = 0; index < train->size(); ++index) {
    CHECK(pixels_of(*train, index) == cifar_pixels(labels[index]));
  }
  CHECK(train->classes() == Names{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"});

  const auto test = open_whole({.dataset = "cifar10", .split = "test"});
  CHECK(labels_of(*test) == Values{9, 0});
  CHECK(names_of(*test) == Names{"cifar10/test/0", "cifar10/test/1"});

  fs::resize_file(sets.root / "cifar-10-batches-bin/test_batch.bin", 4000);
  CHECK_THAT(error_of([&] { pixels_of(*test, 1); }), ContainsSubstring("test_batch.bin"));
}

TEST_CASE("CIFAR-100 has its fine labels, numbered when it has no names") {
  const SmallSets sets;
  Values labels;
  for (int label = 99; label >= 0; --label) {
    labels.push_back(label);
  }
  sets.root.write("cifar-100-binary/train.bin", cifar_file(labels, true));
  const auto set = open_whole({.dataset = "cifar100"});
  CHECK(labels_of(*set) == labels);
  CHECK(pixels_of(*set, 70) == cifar_pixels(29));
  CHECK(set->classes().size() == 100);
  CHECK(set->classes()[42] == "42");
  CHECK_THAT(sets.refusal("cifar100", "cifar-100-binary/train.bin", cifar_file({100}, true)),
             ContainsSubstring("label 100"));
}

TEST_CASE("wrong CIFAR files are refused by name") {
  const SmallSets sets;
  const fs::path batch = "cifar-10-batches-bin/data_batch_3.bin";
  CHECK_THAT(sets.refusal("cifar10", batch, cifar_file({1, 2}).substr(0, 5000)),
             ContainsSubstring("cut short"));
  CHECK_THAT(sets.refusal("cifar10", batch, ""), ContainsSubstring("0 bytes"));
  CHECK_THAT(sets.refusal("cifar10", batch, cifar_file({1, 10})), ContainsSubstring("image 1 the label 10"));
  fs::remove(sets.root / batch);
  CHECK_THAT(error_of([] { open_whole({.dataset = "cifar10"}); }), ContainsSubstring(batch.string()));
  CHECK_THAT(sets.refusal("cifar10", "cifar-10-batches-bin/batches.meta.txt", "cat\ndog\n"),
             ContainsSubstring("2 classes"));
}

TEST_CASE("MNIST is read packed or unpacked, and converted on request") {
  const SmallSets sets;
  const auto train = open_whole({.dataset = "mnist"});
  CHECK(labels_of(*train) == every_digit);
  CHECK(pixels_of(*train, 3) == Values(784, 195));
  CHECK(train->name(3) == "mnist/train/3");

  const auto test = open_image_set({.dataset = "mnist", .split = "test", .limit = 4}, ImageShape{2, 5, 3});
  CHECK(labels_of(*test) == Values{0, 1, 2, 3});
  CHECK(pixels_of(*test, 3) == Values(30, 185));
}

TEST_CASE("MNIST is unpacked once while it is in use and unchanged") {
  const SmallSets sets;
  const auto first = open_whole({.dataset = "mnist"});
  CHECK(open_whole({.dataset = "mnist"}) == first);
  const auto overlaid = keep_in_memory(open_whole({.dataset = "c_cifar10"}), 1 << 20, 1);
  CHECK(first.use_count() == 2);

  sets.root.write("mnist/train-images-idx3-ubyte", mnist_images(Values(10, 7)));
  CHECK(pixels_of(*open_whole({.dataset = "mnist"}), 0) == Values(784, 7));
}

TEST_CASE("wrong MNIST files are refused by name") {
  const SmallSets sets;
  const auto with_images = [&](const std::string& content) {
    return sets.refusal("mnist", "mnist/train-images-idx3-ubyte.gz", content);
  };
  const auto with_labels = [&](const std::string& content) {
    return sets.refusal("mnist", "mnist/train-labels-idx1-ubyte", content);
  };
  const std::string images = mnist_images(every_digit);
  const std::string packed = gzipped(images);
  std::string wrong_checksum = packed;
  wrong_checksum[packed.size() - 6] ^= 1;

  CHECK_THAT(with_images(""), ContainsSubstring("cut short"));
  CHECK_THAT(with_images(gzipped(images.substr(0, 5000))), ContainsSubstring("cut short"));
  CHECK_THAT(with_images(packed.substr(0, packed.size() / 2)), ContainsSubstring("cut short"));
  CHECK_THAT(with_images(packed.substr(0, packed.size() - 2)), ContainsSubstring("cut short"));
  CHECK_THAT(with_images(wrong_checksum), ContainsSubstring("damaged"));
  CHECK_THAT(with_images(images + "x"), ContainsSubstring("holds more"));
  CHECK_THAT(with_images(mnist_labels(every_digit)), ContainsSubstring("2049 instead of 2051"));
  CHECK_THAT(with_images(mnist_images({1, 2})),
             ContainsSubstring("2 images") && ContainsSubstring("10 labels"));
  CHECK_THAT(with_images(images.substr(0, 8) + big_endian(4'000'000'000) + images.substr(12)),
             ContainsSubstring("4000000000x28"));
  CHECK_THAT(with_labels(big_endian(2049) + big_endian(4'000'000'000)),
             ContainsSubstring("4000000000 items"));
  CHECK_THAT(with_labels(mnist_labels(Values(10, 10))), ContainsSubstring("label 10"));

  sets.root.write("mnist/train-labels-idx1-ubyte", mnist_labels(Values(10, 0)));
  CHECK_THAT(error_of([] { open_whole({.dataset = "u_cifar10"}); }), ContainsSubstring("has no 1"));
}

TEST_CASE("c_cifar10 draws each picture's class number on it, from the same split") {
  const SmallSets sets;
  for (const char* split : {"train", "test"}) {
    const auto set = open_whole({.dataset = "c_cifar10", .split = split});
    const Values labels = labels_of(*open_whole({.dataset = "cifar10", .split = split}));
    REQUIRE(labels_of(*set) == labels);
    CHECK(set->classes() == Names{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"});
    for (int64_t index = 0; index < set->size(); ++index) {
      find_square(pixels_of(*set, index), cifar_pixels(labels[index]), ink_of(labels[index], split));
    }
  }
}

TEST_CASE("u_cifar10 draws any digit, at any size and place or in the centre") {
  const SmallSets sets;
  sets.root.write("cifar-10-batches-bin/test_batch.bin", cifar_file(Values(300, 4)));
  const auto anywhere = open_whole({.dataset = "u_cifar10", .split = "test"});
  const auto centred = open_whole({.dataset = "u_cifar10", .split = "test", .centre_digits = true});
  const Values labels = labels_of(*anywhere);
  REQUIRE(labels_of(*centred) == labels);
  for (const int digit : every_digit) {
    CHECK(std::ranges::count(labels, digit) >= 15);
  }

  const Values background = cifar_pixels(4);
  std::set<int> sides;
  std::set<int> starts;
  std::set<int> ends;
  for (int64_t index = 0; index < anywhere->size(); ++index) {
    const int ink = ink_of(labels[index], "test");
    const Square square = find_square(pixels_of(*anywhere, index), background, ink);
    sides.insert(square.side);
    starts.insert({square.top, square.left});
    ends.insert({square.top + square.side, square.left + square.side});

    const Square middle = find_square(pixels_of(*centred, index), background, ink);
    const int margin = (32 - square.side) / 2;
    CHECK(Values{middle.top, middle.left, middle.side} == Values{margin, margin, square.side});
  }
  CHECK(Values{*sides.begin(), *sides.rbegin(), static_cast<int>(sides.size())} == Values{14, 28, 15});
  CHECK(*starts.begin() == 0);
  CHECK(*ends.rbegin() == 32);
}

TEST_CASE("overlays depend only on the set, the split and the index") {
  const SmallSets sets;
  const auto whole = open_whole({.dataset = "u_cifar10"});
  const auto part = keep_in_memory(open_whole({.dataset = "u_cifar10", .limit = 6}), 1 << 20, 2);
  REQUIRE(part->size() == 6);
  for (int64_t index = 5; index >= 0; --index) {
    CHECK(pixels_of(*part, index) == pixels_of(*whole, index));
  }
  // Pinned: other draws would make results incomparable with earlier runs.
  CHECK(labels_of(*part) == Values{8, 5, 4, 4, 4, 9});
  CHECK(part->name(5) == "u_cifar10/train/5");
}

TEST_CASE("real CIFAR-10 has its known classes and channel means") {
  real_data_or_skip("cifar-10-batches-bin");
  const auto set = open_whole({.dataset = "cifar10"});
  CHECK(set->classes()[1] == "automobile");
  CHECK(std::ranges::count(labels_of(*set), 7) == set->size() / 10);

  if (set->size() != 50'000 && set->size() != 10'000) {
    SKIP("the means are known for the whole set and for one subset of 10,000 images");
  }
  const std::vector<double> expected = set->size() == 50'000 ? std::vector{125.30692, 122.95039, 113.86538}
                                                             : std::vector{125.01995, 122.83250, 113.47844};
  const std::vector<double> means = channel_means(*set);
  for (size_t channel = 0; channel < 3; ++channel) {
    CHECK(std::abs(means[channel] - expected[channel]) < 1e-4);
  }
}

TEST_CASE("real CIFAR-100 has equal classes") {
  real_data_or_skip("cifar-100-binary");
  const Values labels = labels_of(*open_whole({.dataset = "cifar100"}));
  for (int label = 0; label < 100; ++label) {
    CHECK(std::ranges::count(labels, label) == std::ssize(labels) / 100);
  }
}

TEST_CASE("real MNIST has its known labels and mean") {
  real_data_or_skip("mnist");
  const auto set = open_whole({.dataset = "mnist"});
  CHECK(set->size() == 60'000);
  CHECK(labels_of(*open_whole({.dataset = "mnist", .limit = 5})) == Values{5, 0, 4, 1, 9});
  CHECK(std::abs(channel_means(*set)[0] - 33.318421) < 1e-5);
  CHECK(open_whole({.dataset = "mnist", .split = "test"})->size() == 10'000);
}
