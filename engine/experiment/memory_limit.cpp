#include "experiment/memory_limit.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace sidelight {
namespace {

/// Of text such as "1.5 GiB".
std::optional<double> parse_bytes(const std::string& text) {
  static const std::map<std::string, double> units{
      {"B", 1},     {"kB", 1e3},     {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
      {"TB", 1e12}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};
  double amount = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const auto unit = units.find(*rest == ' ' ? rest + 1 : rest);
  if (error != std::errc() || unit == units.end()) {
    return std::nullopt;
  }
  return amount * unit->second;
}

}  // namespace

size_t read_memory_limit(Settings& settings) {
  const std::string key = "train.memory_limit";
  const ManifestEntry* given = settings.find(key);
  const bool is_number = given != nullptr && given->value && given->value->kind() == SL_INTEGER;
  const sl::Value value = settings.read(
      key, is_number ? sl::Value(0) : sl::Value("auto"),
      {.help = {"The most that a step may take on each device, such as "
                "\"12 GiB\". Activations are recomputed, or the batch runs in parts, to meet it",
                "\"auto\""}});
  if (value == sl::Value("auto")) {
    return SIZE_MAX;
  }
  const std::optional<double> bytes =
      is_number ? static_cast<double>(value.as<int64_t>()) : parse_bytes(value.as<std::string>());
  // A small number without a unit was surely meant to have one.
  constexpr double least = 0x1p16;
  constexpr double most = 0x1p50;
  if (!bytes || std::isnan(*bytes) || *bytes < least || *bytes > most) {
    settings.refuse(key,
                    fmt::format("is {}, but must be \"auto\" or a size from 64 KiB to 1024 TiB: text such "
                                "as \"12 GiB\" or \"800 MB\", or a number of bytes",
                                format_value(value)));
  }
  return static_cast<size_t>(*bytes);
}

size_t memory_for_a_step(const Backend& backend, size_t limit) {
  if (backend.is_gpu()) {
    return std::min(backend.memory_bytes(), limit);
  }
  const size_t share = backend.memory_bytes() / backend.ranks().local_count;
  // The rest is for the images, the program and the system.
  return limit == SIZE_MAX ? share / 5 * 4 : std::min(share, limit);
}

}  // namespace sidelight
