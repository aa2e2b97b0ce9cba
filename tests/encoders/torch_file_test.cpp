#include <catch2/catch_test_macros.hpp>

#include <cstring>

#include "base/error.hpp"
#include "base/random.hpp"
#include "formats/torch_file.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

using namespace std::string_literals;

std::string pickled_text(const std::string& text) {
  return "U"s + static_cast<char>(text.size()) + text;
}

std::string pickled_sizes(const Shape& sizes) {
  std::string tuple = "(";
  for (const int64_t size : sizes) {
    tuple += "K"s + static_cast<char>(size);
  }
  return tuple + "t";
}

/// A view of the storage "0", from its second number on.
std::string pickled_tensor(const Shape& shape, const Shape& strides) {
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + pickled_text("storage") + "ctorch\nFloatStorage\n" +
         pickled_text("0") + pickled_text("cpu") + "K\7NtQK\1" + pickled_sizes(shape) +
         pickled_sizes(strides) + "tR";
}

/// In the form before PyTorch 1.6, with one storage of the numbers 0 to 6.
std::string torch_stream(const std::string& pickle) {
  const std::vector<float> numbers{0, 1, 2, 3, 4, 5, 6};
  std::string storage(sizeof(int64_t) + numbers.size() * sizeof(float), '\0');
  storage[0] = static_cast<char>(numbers.size());
  std::memcpy(&storage[sizeof(int64_t)], numbers.data(), numbers.size() * sizeof(float));
  return "\x80\2N.N.N." + pickle + ".]" + pickled_text("0") + "a." + storage;
}

std::string dictionary_of(const std::string& key, const std::string& value) {
  return "}" + pickled_text(key) + value + "s";
}

TEST_CASE("a PyTorch file's tensors are found by their keys, and read through their strides") {
  const ScratchFolder scratch;
  const fs::path path = scratch.write(
      "a.pth", torch_stream(dictionary_of("model", dictionary_of("w", pickled_tensor({2, 3}, {1, 2})))));
  REQUIRE(is_torch_file(path));
  const TorchFile file(path);
  CHECK(file.shapes() == std::map<std::string, Shape>{{"model.w", {2, 3}}});
  CHECK(file.read("model.w").numbers() == Numbers{1, 3, 5, 2, 4, 6});
}

TEST_CASE("a PyTorch file that asks for more than it holds is refused") {
  const ScratchFolder scratch;
  const auto refusal = [&](const std::string& bytes) {
    return error_of([&] { return TorchFile(scratch.write("a.pth", bytes)); });
  };
  CHECK_THAT(refusal(torch_stream(dictionary_of("w", pickled_tensor({7}, {1})))),
             says("a.pth") && says("'w' are missing"));
  CHECK_THAT(refusal(torch_stream(dictionary_of("w", pickled_tensor({100, 100}, {0, 0})))),
             says("no dictionary of tensors"));
  const std::string whole = torch_stream(dictionary_of("w", pickled_tensor({6}, {1})));
  CHECK_THAT(refusal(whole.substr(0, whole.size() - 1)), says("cut short"));
  // A list that holds itself twice has endless paths.
  CHECK_THAT(refusal(torch_stream("]q\1h\1ah\1a")), says("over two million"));
}

TEST_CASE("a PyTorch file with changed bytes is read or refused by name") {
  const ScratchFolder scratch;
  const std::string whole =
      torch_stream(dictionary_of("model", dictionary_of("w", pickled_tensor({2, 3}, {3, 1}))));
  Random random(0, "changed bytes");
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string bytes = whole;
    bytes[random.below(std::ssize(bytes))] =
        trial % 2 == 0 ? static_cast<char>(random.below(256)) : whole[random.below(std::ssize(whole))];
    try {
      const TorchFile file(scratch.write("a.pth", bytes));
      for (const auto& [name, shape] : file.shapes()) {
        REQUIRE(file.read(name).numbers().size() <= 7);
      }
    } catch (const InputError& reason) {
      REQUIRE_THAT(reason.what(), says("a.pth"));
      ++refused;
    }
  }
  CHECK(refused > 100);
  CHECK(refused < 900);
}

}  // namespace
}  // namespace sidelight::testing
