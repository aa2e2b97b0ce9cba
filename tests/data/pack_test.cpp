#include <catch2/catch_test_macros.hpp>

#include <cmath>
#include <cstring>

#include "base/random.hpp"
#include "data/rows/pack.hpp"
#include "data/sets/data_source.hpp"
#include "data/tables/path_rows.hpp"
#include "samples.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

constexpr size_t pixels_start = 4096;
constexpr size_t trailer_bytes = 9 * sizeof(uint64_t);

/// Of three grey 2x2 images in two classes.
std::string small_pack(const ScratchFolder& folder) {
  folder.write("set/a/1.png", plain_png(10));
  folder.write("set/a/2.png", plain_png(20));
  folder.write("set/b/3.png", plain_png(30));
  const DataSource source{.path = folder / "set"};
  UnreadableImages images(open_image_set(source, ImageShape{2, 2, 1}), 0, "the set");
  REQUIRE(write_pack(folder / "small.pack", images, {"grey"}, source.rows()->table, 2) == 3);
  return read_file(folder / "small.pack");
}

/// Gives a changed pack the checksum that it should have, so that the checks behind that one are reached.
void reseal(std::string& pack) {
  uint64_t text_bytes = 0;
  std::memcpy(&text_bytes, &pack[pack.size() - 2 * sizeof(uint64_t)], sizeof text_bytes);
  if (text_bytes <= pack.size() - trailer_bytes) {
    const uint64_t checksum = stable_hash(std::string_view(pack).substr(
        pack.size() - trailer_bytes - text_bytes, text_bytes + trailer_bytes - sizeof checksum));
    std::memcpy(&pack[pack.size() - sizeof checksum], &checksum, sizeof checksum);
  }
}

/// The sum of all pixels.
int read_whole(const fs::path& file) {
  const auto set = open_image_set({.path = file}, ImageShape{2, 2, 1});
  int sum = 0;
  for (int64_t index = 0; index < set->size(); ++index) {
    for (const int value : pixels_of(*set, index)) {
      sum += value;
    }
  }
  return sum;
}

TEST_CASE("a pack gives back its images, names and labels") {
  const ScratchFolder folder;
  small_pack(folder);
  const auto set = open_image_set({.path = folder / "small.pack"}, ImageShape{2, 2, 1});
  CHECK(names_of(*set) == std::vector<std::string>{"a/1.png", "a/2.png", "b/3.png"});
  CHECK(labels_of(*set) == Values{0, 0, 1});
  CHECK(pixels_of(*set, 2) == Values(4, 30));
  CHECK(open_pack(folder / "small.pack")->channel_names() == ChannelNames{"grey"});
}

TEST_CASE("a pack keeps which samples were missing, at any size") {
  const ScratchFolder folder;
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2, 2, 2), }";
  header.resize(117, ' ');
  const std::array<float, 16> values{1, 2, 3, 4, 5, 6, 7, 8, NAN, 2, NAN, NAN, 5, 6, 7, NAN};
  folder.write("set.npy", std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + "\n" +
                              std::string(reinterpret_cast<const char*>(values.data()), sizeof values));
  const DataSource source{.path = folder / "set.npy",
                          .list_rows = [&] { return list_path(folder / "set.npy", {.axes = "NHWC"}); }};
  UnreadableImages images(open_image_set(source, std::nullopt), 0, "the set");
  write_pack(folder / "set.pack", images, {}, source.rows()->table, 2);

  const auto packed = open_image_set({.path = folder / "set.pack"}, std::nullopt);
  std::array<float, 8> read{};
  packed->read(1, {reinterpret_cast<uint8_t*>(read.data()), sizeof read});
  CHECK(read == std::array<float, 8>{6, 2, 6, 4, 5, 6, 7, 4});
  CHECK(packed->gaps(0).empty());
  CHECK(packed->gaps(1) == std::vector<uint8_t>{1, 0, 1, 1, 0, 0, 0, 1});
  CHECK(open_image_set({.path = folder / "set.pack"}, ImageShape{2, 1, 2, DType::f32})->gaps(1) ==
        std::vector<uint8_t>{1, 0, 0, 0});
}

TEST_CASE("a pack that is cut short, changed or of a newer format is refused by name") {
  const ScratchFolder folder;
  const std::string pack = small_pack(folder);
  const auto refusal = [&](const std::string& bytes) {
    return error_of([&] { read_whole(folder.write("bad.pack", bytes)); });
  };
  for (const size_t kept : {size_t{8}, size_t{100}, pixels_start + 5, pack.size() - 1}) {
    CHECK_THAT(refusal(pack.substr(0, kept)), says("bad.pack is a damaged pack"));
  }
  CHECK_THAT(refusal(std::string(pack).replace(pack.find("b/3.png"), 1, "a")), says("its table has changed"));
  CHECK_THAT(refusal(std::string(pack).erase(pixels_start, 1)), says("do not fill it"));
  CHECK_THAT(refusal(std::string(pack).replace(8, 1, "\x03")), says("a pack of format 3"));

  std::string absurd = pack;
  absurd[pack.size() - trailer_bytes + sizeof(uint64_t) + 5] = 1;
  reseal(absurd);
  CHECK_THAT(refusal(absurd), says("its sizes make no sense"));
}

TEST_CASE("a mutated pack is read or refused, and nothing worse") {
  const ScratchFolder folder;
  const std::string pack = small_pack(folder);
  int read = 0;
  int refused = 0;
  for (uint64_t trial = 0; trial < 1500; ++trial) {
    Random random(0, "pack mutations", trial);
    std::string bytes = pack;
    for (int64_t change = random.below(3); change >= 0; --change) {
      const size_t at =
          random.chance(0.05) ? random.below(16) : pixels_start + random.below(std::ssize(bytes) - 4096);
      const auto byte = static_cast<char>(random.chance(0.5) ? random.below(4) : random.below(256));
      bytes.replace(at, random.chance(0.1) ? 0 : 1, 1, byte);
    }
    reseal(bytes);
    try {
      read += read_whole(folder.write("mutated.pack", bytes)) >= 0 ? 1 : 0;
    } catch (const InputError&) {
      ++refused;
    }
  }
  CHECK(read > 100);
  CHECK(refused > 100);
}

}  // namespace
}  // namespace sidelight::testing
