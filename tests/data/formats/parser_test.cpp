// The parsers that we wrote. Whatever bytes they are given, they either succeed or throw InputError.
#include <archive.h>
#include <archive_entry.h>

#include <catch2/catch_test_macros.hpp>

#include <array>

#include "../samples.hpp"
#include "base/random.hpp"
#include "data/catalogue/mnist.hpp"
#include "formats/array_file.hpp"
#include "formats/safetensors.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

std::string mutated(std::string bytes, Random& random) {
  constexpr std::array words{
      "\xff\xff\xff\xff", "\x7f", "9999999999", "99999999999999999999", "-", "0", ",", "'", "[", ")"};
  for (int64_t edits = 1 + random.below(3); edits > 0 && !bytes.empty(); --edits) {
    const size_t place = random.below(std::ssize(bytes));
    const std::string word = words.at(random.below(words.size()));
    switch (random.below(8)) {
      case 0:
        bytes.resize(place);
        break;
      case 1:
        bytes.erase(place, 1 + random.below(4));
        break;
      case 2:
        bytes.insert(place, word);
        break;
      case 3:
      case 4:
        bytes.replace(place, word.size(), word);
        break;
      default:
        bytes[place] = static_cast<char>(bytes[place] ^ (1 << random.below(8)));
    }
  }
  return bytes;
}

/// Any other exception fails the test.
void check_mutations(const std::string& bytes, const std::function<void(const fs::path&)>& read,
                     const std::string& name = "sample") {
  const ScratchFolder folder;
  REQUIRE_NOTHROW(read(folder.write(name, bytes)));
  constexpr int trials = 1500;
  int refused = 0;
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    Random random(1, "mutation", trial);
    const fs::path file = folder.write(name, mutated(bytes, random));
    try {
      read(file);
    } catch (const InputError& error) {
      REQUIRE_THAT(error.what(), says(name));
      ++refused;
    }
    fs::remove(file);
  }
  CHECK(refused > trials / 4);
}

std::string npy_file(const std::string& type, const std::string& shape, size_t bytes,
                     bool column_major = false) {
  const std::string header = "{'descr': '" + type +
                             "', 'fortran_order': " + (column_major ? "True" : "False") + ", 'shape': (" +
                             shape + "), }\n";
  return "\x93NUMPY" + bytes_of({1, 0, static_cast<int>(header.size()), 0}) + header +
         std::string(bytes, '\1');
}

std::string npz_file(const std::string& npy, const char* options) {
  std::string bytes(4096, '\0');
  size_t used = 0;
  archive* zip = archive_write_new();
  archive_write_set_format_zip(zip);
  REQUIRE(archive_write_set_options(zip, options) == ARCHIVE_OK);
  archive_write_open_memory(zip, bytes.data(), bytes.size(), &used);
  archive_entry* entry = archive_entry_new();
  archive_entry_set_pathname(entry, "a.npy");
  archive_entry_set_filetype(entry, AE_IFREG);
  archive_entry_set_size(entry, std::ssize(npy));
  archive_write_header(zip, entry);
  archive_write_data(zip, npy.data(), npy.size());
  archive_entry_free(entry);
  archive_write_free(zip);
  return bytes.substr(0, used);
}

void read_array(const fs::path& file) {
  read_number_array(file, "");
  const auto images = open_image_file(file);
  images->read({.item = images->count() - 1});
}

TEST_CASE("the NPY parser survives mutation") {
  check_mutations(npy_file("|u1", "2, 3, 3, 1", 18), read_array);
  check_mutations(npy_file(">f4", "3, 2", 24, true), read_array);
}

TEST_CASE("the ZIP parser survives mutation") {
  for (const char* options : {"compression=store", "compression=deflate", "compression=deflate,zip64"}) {
    CAPTURE(options);
    check_mutations(npz_file(npy_file("<u2", "3, 2", 12), options), read_array);
  }
}

TEST_CASE("the IDX parser survives mutation") {
  const std::string labels = "train-labels-idx1-ubyte";
  const std::string images = "train-images-idx3-ubyte";
  const auto read_beside = [](const std::string& partner, const std::string& content) {
    return [=](const fs::path& file) {
      if (!fs::exists(file.parent_path() / partner)) {
        write_file_atomically(file.parent_path() / partner, content);
      }
      const auto set = open_mnist(file.parent_path(), "train");
      pixels_of(*set, set->size() - 1);
      labels_of(*set);
    };
  };
  check_mutations(mnist_labels({3, 4}), read_beside(images, mnist_images({1, 2})), labels);
  check_mutations(mnist_images({1}), read_beside(labels, mnist_labels({3})), images);
  check_mutations(gzipped(mnist_images({1})), read_beside(labels, mnist_labels({3})), images);
}

TEST_CASE("the safetensors parser survives mutation") {
  const std::string header =
      R"({"__metadata__":{"k":"v"},"a":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},)"
      R"("b":{"dtype":"F16","shape":[3],"data_offsets":[8,14]}})";
  const std::string length = bytes_of({static_cast<int>(header.size()), 0, 0, 0, 0, 0, 0, 0});
  check_mutations(length + header + std::string(14, '\1'), [](const fs::path& file) {
    const SafetensorsReader reader(file);
    for (const auto& [name, type] : reader.types()) {
      reader.read(name);
    }
  });
}

TEST_CASE("an array's axes are inferred only where one reading is plausible") {
  const ScratchFolder folder;
  const auto reading = [&](const Shape& shape, const std::string& axes = "") {
    const std::string list = format_shape(shape);
    const auto file = open_image_file(
        folder.write("a.npy", npy_file("|u1", list.substr(1, list.size() - 2), element_count(shape))), "",
        axes);
    return Shape{file->count(), file->shape().height, file->shape().width, file->shape().channels};
  };
  CHECK(reading({5, 7}) == Shape{1, 5, 7, 1});
  CHECK(reading({78, 28, 28}) == Shape{78, 28, 28, 1});
  CHECK(reading({100, 50, 3}) == Shape{1, 100, 50, 3});
  CHECK(reading({64, 64, 13}) == Shape{1, 64, 64, 13});
  CHECK(reading({2, 28, 28, 3}) == Shape{2, 28, 28, 3});
  CHECK(reading({2, 13, 64, 64}) == Shape{2, 64, 64, 13});
  CHECK(reading({13, 20, 30}, "CHW") == Shape{1, 20, 30, 13});
  CHECK(reading({13, 20, 30}, "HWN") == Shape{30, 13, 20, 1});
  for (const Shape& shape : {Shape{13, 64, 64}, {3, 20, 30}, {90, 90, 100}, {100, 60, 30}, {2, 28, 28, 28}}) {
    CHECK_THAT(error_of([&] { reading(shape); }), says("set `axes`"));
  }
  for (const char* axes : {"HW", "HHW", "NCH", "chw"}) {
    CHECK_THAT(error_of([&] { reading({3, 4, 5}, axes); }), says("does not fit"));
  }
  CHECK_THAT(error_of([&] { reading({5}); }), says("two to four axes"));
  CHECK_THAT(error_of([&] { reading({0, 5}); }), says("none of them empty"));
}

}  // namespace
}  // namespace sidelight::testing
