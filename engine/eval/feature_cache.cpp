#include "eval/feature_cache.hpp"

#include <crc32c/crc32c.h>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "base/cache_folder.hpp"
#include "base/numbers.hpp"
#include "base/random.hpp"
#include "base/shared_library.hpp"
#include "runtime/switches.hpp"

namespace sidelight {
namespace {

constexpr const char* limit_variable = "SIDELIGHT_FEATURE_CACHE_MIB";
constexpr int64_t usual_limit_mib = 4096;

uint32_t checksum_of(const NamedTensors& tensors) {
  uint32_t checksum = 0;
  for (const auto& [name, tensor] : tensors) {
    checksum = crc32c::Extend(checksum, tensor.as<uint8_t>().data(), tensor.bytes().size());
  }
  return checksum;
}

/// It changes whenever the file is built or installed anew.
std::string stamp_of(const fs::path& file) {
  std::error_code is_absent;
  return fmt::format("{} {}", fs::file_size(file, is_absent),
                     fs::last_write_time(file, is_absent).time_since_epoch().count());
}

}  // namespace

CacheKey CacheKey::of(const Plan& plan, const StateStore& states, int threads) {
  const Backend& backend = plan.backend();
  CacheKey key = CacheKey().with(
      fmt::format("{} {} {} {}", backend.hardware(), threads, stamp_of(library_folder() / "libsidelight.so"),
                  stamp_of(library_folder() / "backends" / (backend.name() + ".so"))));
  for (const std::string& name : disabled_switches()) {
    key = key.with(name);
  }
  for (const Node& node : plan.graph().nodes) {
    key = key.with(node.call.op).with(format_shape(node.inputs)).with(format_shape(node.outputs));
    for (const auto& [name, value] : node.call.attributes) {
      key = key.with(name).with(format_value(value));
    }
  }
  for (const TensorType& type : plan.graph().types) {
    key = key.with(name_of(type.dtype)).with(format_shape(type.shape));
  }
  for (const auto& [name, use] : plan.graph().states) {
    key = key.with(use.before).with(states.read(name).bytes());
  }
  return key.with(format_shape(plan.graph().results()));
}

CacheKey CacheKey::with(std::string_view bytes) const {
  // The standard hash is several times as fast as ours, and a key need only last as long as the build.
  const std::array<uint64_t, 2> parts{hash_, std::hash<std::string_view>()(bytes)};
  CacheKey longer;
  longer.hash_ = stable_hash({reinterpret_cast<const char*>(parts.data()), sizeof parts});
  return longer;
}

CacheKey CacheKey::with(std::span<const uint64_t> numbers) const {
  return with(std::string_view(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()));
}

std::string CacheKey::name() const {
  return fmt::format("{:016x}", hash_);
}

std::vector<uint64_t> content_hashes(const DataSets& data, const std::string& set, int threads) {
  std::vector<uint64_t> hashes = data.pixel_hashes(set, threads);
  std::vector<uint8_t> pixels(data.shape().bytes());
  for (int64_t row = 0; row < std::ssize(hashes); ++row) {
    if (hashes[row] == 0 && data.unreadable(set).try_read(row, pixels)) {
      hashes[row] = stable_hash({reinterpret_cast<const char*>(pixels.data()), pixels.size()});
    }
  }
  return hashes;
}

FeatureCache::FeatureCache() {
  const char* given = std::getenv(limit_variable);
  const std::optional<int64_t> mib =
      given != nullptr && *given != '\0' ? parse_integer(given) : usual_limit_mib;
  if (!mib || *mib < 0 || *mib > INT32_MAX) {
    throw InputError("{} is '{}'; give a whole number of MiB, or 0 for no cache", limit_variable, given);
  }
  const std::optional<fs::path> cache = cache_folder();
  if (!cache || *mib == 0) {
    return;
  }
  folder_ = *cache / "features";
  // Patches say much about an image, which may show a patient.
  std::error_code error;
  fs::create_directories(folder_, error);
  fs::permissions(folder_, fs::perms::owner_all, error);
  if (!error) {
    limit_ = std::min(static_cast<size_t>(*mib) << 20U, fs::space(folder_, error).available / 4);
  }
}

std::optional<NamedTensors> FeatureCache::load(const CacheKey& key, const TensorTypes& types) const {
  const fs::path file = folder_ / key.name();
  std::ifstream stream(limit_ > 0 ? file : "", std::ios::binary);
  uint32_t checksum = 0;
  if (!stream.read(reinterpret_cast<char*>(&checksum), sizeof checksum)) {
    return std::nullopt;
  }
  NamedTensors tensors;
  for (const auto& [name, type] : types) {
    HostTensor& tensor = tensors[name] = HostTensor(type);
    stream.read(reinterpret_cast<char*>(tensor.data()), std::ssize(tensor.bytes()));
  }
  if (!stream || checksum != checksum_of(tensors)) {
    return std::nullopt;
  }
  std::error_code has_gone;
  fs::last_write_time(file, fs::file_time_type::clock::now(), has_gone);
  return tensors;
}

void FeatureCache::store(const CacheKey& key, const NamedTensors& tensors) {
  const uint32_t checksum = checksum_of(tensors);
  size_t bytes = sizeof checksum;
  for (const auto& [name, tensor] : tensors) {
    bytes += tensor.bytes().size();
  }
  if (!has_room_for(bytes)) {
    return;
  }
  make_room(bytes);
  // It does not wait for the disk, since the checksum tells a file that a crash has cut short.
  const fs::path partial = folder_ / fmt::format("{}.{:08x}", key.name(), std::random_device()());
  std::ofstream stream(partial, std::ios::binary);
  stream.write(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  for (const auto& [name, tensor] : tensors) {
    stream << tensor.bytes();
  }
  std::error_code ignored;
  if (stream.flush()) {
    fs::rename(partial, folder_ / key.name(), ignored);
  }
  fs::remove(partial, ignored);
}

void FeatureCache::make_room(size_t bytes) {
  if (!used_ || *used_ + bytes > limit_) {
    std::multimap<fs::file_time_type, std::pair<fs::path, size_t>> by_use;
    used_ = 0;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_, error)) {
      if (const size_t size = entry.file_size(error); !error) {
        by_use.emplace(entry.last_write_time(error), std::pair(entry.path(), size));
        *used_ += size;
      }
    }
    // A tenth more than is needed, so that the folder is seldom listed.
    for (auto oldest = by_use.begin(); oldest != by_use.end() && *used_ + bytes > limit_ - limit_ / 10;
         ++oldest) {
      fs::remove(oldest->second.first, error);
      *used_ -= oldest->second.second;
    }
  }
  *used_ += bytes;
}

}  // namespace sidelight
