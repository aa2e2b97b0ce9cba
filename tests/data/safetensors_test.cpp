#include <catch2/catch_test_macros.hpp>

#include <array>

#include "formats/safetensors.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

const NamedTensors tensors{{"weight", {{DType::f32, {2, 3}}, {1, 2, 3, 4, 5, 6}}},
                           {"count", {{DType::i64, {}}, {7}}},
                           {"exact", {{DType::f64, {1}}, {0.1}}}};

fs::path write_sample(const ScratchFolder& scratch) {
  TensorTypes types;
  for (const auto& [name, tensor] : tensors) {
    types[name] = tensor.type();
  }
  write_safetensors(scratch / "a.safetensors", types, {{"note", "\"é\""}},
                    [](const std::string& name) { return tensors.at(name); });
  return scratch / "a.safetensors";
}

std::string with_header(const std::string& header, size_t data_bytes) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header +
         std::string(data_bytes, '\0');
}

TEST_CASE("safetensors read back as they were written") {
  const ScratchFolder scratch;
  const SafetensorsReader reader(write_sample(scratch));
  CHECK(reader.metadata() == Metadata{{"note", "\"é\""}});
  REQUIRE(reader.types().size() == tensors.size());
  for (const auto& [name, tensor] : tensors) {
    CHECK((reader.read(name) == tensor));
  }
  CHECK_THAT(error_of([&] { reader.read("bias"); }), says("a.safetensors has no tensor 'bias'"));
}

TEST_CASE("F16 and BF16 tensors are read as float32, exactly") {
  const ScratchFolder scratch;
  const auto read_as = [&](const std::string& dtype, const std::array<uint16_t, 5>& bits) {
    const std::string header = R"({"x":{"dtype":")" + dtype + R"(","shape":[5],"data_offsets":[0,10]}})";
    const std::string data(reinterpret_cast<const char*>(bits.data()), sizeof bits);
    const SafetensorsReader reader(scratch.write("half.safetensors", with_header(header, 0) + data));
    CHECK(reader.types().at("x").dtype == DType::f32);
    return reader.read("x").numbers();
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  CHECK(read_as("F16", {0x3c01, 0xc000, 0x7bff, 0x8001, 0x7c00}) ==
        Numbers{1 + 0x1p-10, -2, 65504, -0x1p-24, infinity});
  CHECK(read_as("BF16", {0x3f81, 0xc000, 0x7f00, 0x0000, 0xff80}) ==
        Numbers{1 + 0x1p-7, -2, 0x1p127, 0, -infinity});
}

TEST_CASE("a safetensors write that fails leaves the earlier file and nothing else") {
  const ScratchFolder scratch;
  const std::string before = read_file(write_sample(scratch));
  const auto fails = [](const std::string&) -> HostTensor { throw Error("halfway"); };
  CHECK(error_of<Error>([&] { write_safetensors(scratch / "a.safetensors", {{"x", {}}}, {}, fails); }) ==
        "halfway");
  CHECK(read_file(scratch / "a.safetensors") == before);
  CHECK(std::distance(fs::directory_iterator(scratch.path()), {}) == 1);
}

TEST_CASE("a safetensors file that is cut short or lies is refused by name") {
  const ScratchFolder scratch;
  const std::string whole = read_file(write_sample(scratch));
  std::vector<std::string> damaged{
      whole + "x",
      with_header("[]", 0),
      with_header(R"({"x":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}})", 4),
      with_header(R"({"x":{"dtype":"F32","shape":[-1],"data_offsets":[0,4]}})", 4),
      with_header(R"({"x":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}})", 0),
      with_header(R"({"x":{"dtype":"C64","shape":[1],"data_offsets":[0,8]}})", 8)};
  for (size_t length = 0; length < whole.size(); ++length) {
    damaged.push_back(whole.substr(0, length));
  }
  for (const std::string& bytes : damaged) {
    CHECK_THAT(error_of([&] { SafetensorsReader(scratch.write("bad.safetensors", bytes)); }),
               says("bad.safetensors is not a readable safetensors file"));
  }
}

}  // namespace
}  // namespace sidelight::testing
