// The few fields of TensorFlow's Event message are written by hand, because protobuf would add dozens of
// libraries to every start of the program.
#include "report/event_file.hpp"

#include <crc32c/crc32c.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>

namespace sidelight {
namespace {

constexpr std::string_view file_ending = ".sidelight";

enum class WireType { varint = 0, eight_bytes = 1, counted = 2, four_bytes = 5 };

template <typename Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) {
    bytes += static_cast<char>(number | 0x80U);
  }
  return bytes + static_cast<char>(number);
}

std::string field(unsigned number, WireType type, const std::string& bytes) {
  return varint(number << 3U | static_cast<unsigned>(type)) +
         (type == WireType::counted ? varint(bytes.size()) : "") + bytes;
}

std::string masked_checksum(const std::string& bytes) {
  return bytes_of(std::rotr(crc32c::Crc32c(bytes), 15) + 0xa282ead8U);
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// An event with those fields and the time, framed as a TFRecord.
std::string record(const std::string& fields) {
  constexpr unsigned wall_time = 1;
  const std::string event = field(wall_time, WireType::eight_bytes, bytes_of(seconds_since_1970())) + fields;
  const std::string length = bytes_of(uint64_t{event.size()});
  return length + masked_checksum(length) + event + masked_checksum(event);
}

std::string record_of(const StepMetrics& metrics) {
  constexpr unsigned event_step = 2;
  constexpr unsigned event_summary = 5;
  constexpr unsigned summary_value = 1;
  constexpr unsigned value_tag = 1;
  constexpr unsigned value_number = 2;
  std::string summary;
  for (const auto& [name, value] : metrics.values) {
    std::string tag = name;
    // TensorBoard groups by what stands before a slash.
    std::ranges::replace(tag, '.', '/');
    summary += field(summary_value, WireType::counted,
                     field(value_tag, WireType::counted, tag) +
                         field(value_number, WireType::four_bytes, bytes_of(static_cast<float>(value))));
  }
  return record(field(event_step, WireType::varint, varint(metrics.step)) +
                field(event_summary, WireType::counted, summary));
}

fs::path replace_earlier_files(const fs::path& folder) {
  create_folder(folder);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == file_ending) {
      fs::remove(entry.path());
    }
  }
  return folder / fmt::format("events.out.tfevents.{:.3f}{}", seconds_since_1970(), file_ending);
}

}  // namespace

EventFile::EventFile(const RunFolder& run, int64_t first_step)
    : file_(replace_earlier_files(run.events()), OutputFile::Mode::replace) {
  constexpr unsigned file_version = 3;
  std::string records = record(field(file_version, WireType::counted, "brain.Event:2"));
  for (const StepMetrics& metrics : read_metrics(run.metrics())) {
    records += metrics.step < first_step ? record_of(metrics) : "";
  }
  file_.write(records);
}

void EventFile::append(const StepMetrics& metrics) {
  file_.write(record_of(metrics));
}

}  // namespace sidelight
