#include "formats/safetensors.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.hpp"
#include "base/json_depth.hpp"
#include "formats/number_type.hpp"

namespace sidelight {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr uint64_t most_index_bytes = 100'000'000;

/// In the order of DType.
constexpr std::array<std::string_view, 5> dtype_names{"F32", "F64", "I64", "U8", "U16"};

DType parse_dtype(const std::string& name) {
  const auto* found = std::ranges::find(dtype_names, name);
  if (found == dtype_names.end()) {
    throw InputError("its dtype {} is not supported", name);
  }
  return static_cast<DType>(found - dtype_names.begin());
}

std::vector<int64_t> parse_sizes(const nlohmann::json& list) {
  if (!list.is_array() || !std::ranges::all_of(list, &nlohmann::json::is_number_unsigned)) {
    throw InputError("a shape or offset is not a list of whole numbers");
  }
  return list.get<std::vector<int64_t>>();
}

}  // namespace

void write_safetensors(const fs::path& file, const TensorTypes& types, const Metadata& metadata,
                       const std::function<HostTensor(const std::string&)>& tensor_of) {
  nlohmann::json entries{{"__metadata__", metadata}};
  size_t offset = 0;
  for (const auto& [name, type] : types) {
    entries[name] = {{"dtype", dtype_names.at(static_cast<size_t>(type.dtype))},
                     {"shape", type.shape},
                     {"data_offsets", {offset, offset + type.bytes()}}};
    offset += type.bytes();
  }
  std::string header = entries.dump();
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t header_bytes = header.size();

  AtomicFile output(file);
  output.write({reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes});
  output.write(header);
  for (const auto& [name, type] : types) {
    output.write(tensor_of(name).converted_to(type.dtype).bytes());
  }
  output.commit();
}

SafetensorsReader::SafetensorsReader(fs::path file)
    : file_(std::move(file)), stream_(file_, std::ios::binary) {
  if (!stream_ || !fs::is_regular_file(file_)) {
    throw InputError("cannot open {}", file_.string());
  }
  const auto file_bytes = static_cast<uint64_t>(stream_.seekg(0, std::ios::end).tellg());
  try {
    uint64_t header_bytes = 0;
    if (!stream_.seekg(0).read(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes) ||
        header_bytes > std::min(most_index_bytes, file_bytes - sizeof header_bytes)) {
      throw InputError("its header is cut short, or over 100 MB");
    }
    std::string header(header_bytes, ' ');
    stream_.read(header.data(), static_cast<std::streamsize>(header_bytes));
    const uint64_t data_start = sizeof header_bytes + header_bytes;
    parse_header(header, data_start, file_bytes - data_start);
  } catch (const std::exception& reason) {
    throw InputError("{} is not a readable safetensors file: {}", file_.string(), reason.what());
  }
}

void SafetensorsReader::parse_header(const std::string& header, uint64_t data_start, uint64_t data_bytes) {
  const nlohmann::json entries = nlohmann::json::parse(shallow_json(header, "its header"));
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  for (const auto& [name, entry] : entries.get_ref<const nlohmann::json::object_t&>()) {
    if (name == "__metadata__") {
      metadata_ = entry.get<Metadata>();
      continue;
    }
    const auto dtype = entry.at("dtype").get<std::string>();
    const bool is_half = dtype == "F16" || dtype == "BF16";
    const TensorType type{is_half ? DType::u16 : parse_dtype(dtype), parse_sizes(entry.at("shape"))};
    const Integers offsets = parse_sizes(entry.at("data_offsets"));
    const auto begin = static_cast<uint64_t>(offsets.at(0));
    const auto end = static_cast<uint64_t>(offsets.at(1));
    if (begin > end || end > data_bytes || end - begin != type.bytes()) {
      throw InputError("the tensor '{}' is cut short, or does not fit its shape", name);
    }
    types_.emplace(name, TensorType{is_half ? DType::f32 : type.dtype, type.shape});
    if (is_half) {
      widenings_.emplace(name, dtype == "F16" ? from_float16 : from_bfloat16);
    }
    positions_.emplace(name, data_start + begin);
    ranges.emplace_back(begin, end);
  }

  std::ranges::sort(ranges);
  ranges.emplace_back(data_bytes, data_bytes);
  uint64_t covered = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != covered) {
      throw InputError("its tensors overlap or leave a gap");
    }
    covered = end;
  }
}

HostTensor SafetensorsReader::read(const std::string& name) const {
  if (!types_.contains(name)) {
    throw InputError("{} has no tensor '{}'", file_.string(), name);
  }
  if (!widenings_.contains(name)) {
    return read_as_stored(name, types_.at(name));
  }
  const HostTensor halves = read_as_stored(name, {DType::u16, types_.at(name).shape});
  HostTensor tensor(types_.at(name));
  std::ranges::transform(halves.as<uint16_t>(), tensor.as<float>().begin(), widenings_.at(name));
  return tensor;
}

HostTensor SafetensorsReader::read_as_stored(const std::string& name, const TensorType& type) const {
  HostTensor tensor(type);
  stream_.seekg(static_cast<std::streamoff>(positions_.at(name)));
  if (!stream_.read(reinterpret_cast<char*>(tensor.data()),
                    static_cast<std::streamsize>(tensor.type().bytes()))) {
    throw InputError("cannot read the tensor '{}' from {}", name, file_.string());
  }
  return tensor;
}

}  // namespace sidelight
