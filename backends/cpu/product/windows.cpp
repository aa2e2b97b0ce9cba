#include "cpu/product/windows.hpp"

#include <cstring>

namespace sidelight::cpu {

void Windows::copy(Source map, Range rows, Range columns, void* to) const {
  const auto number_bytes = static_cast<int64_t>(size_of(map.dtype()));
  // Each line of a window is one run in the map.
  const int64_t line_length = shape_.kernel_width * shape_.in_channels;
  const int64_t map_line_length = shape_.width * shape_.in_channels;
  const int64_t first_line = columns.first / line_length;
  const int64_t end_line = std::min(divide_up(columns.end(), line_length), shape_.kernel_height);
  const int64_t out_height = shape_.out_height();
  const int64_t out_width = shape_.out_width();

  auto* row_start = static_cast<std::byte*>(to);
  std::memset(row_start, 0, rows.count * columns.count * number_bytes);
  for (int64_t row = rows.first; row < rows.end();) {
    const int64_t image = row / out_width / out_height;
    const int64_t top = row / out_width % out_height * shape_.stride - shape_.padding;
    for (int64_t x = row % out_width; x < out_width && row < rows.end(); ++x, ++row) {
      const int64_t left = (x * shape_.stride - shape_.padding) * shape_.in_channels;
      for (int64_t line = std::max(first_line, -top); line < std::min(end_line, shape_.height - top);
           ++line) {
        const int64_t in_row = line * line_length - columns.first;
        const int64_t begin = std::max({int64_t{0}, -left, -in_row});
        const int64_t end = std::min({line_length, map_line_length - left, columns.count - in_row});
        if (begin < end) {
          const Source run = map + ((image * shape_.height + top + line) * map_line_length + left + begin);
          std::memcpy(row_start + (in_row + begin) * number_bytes, run.as<std::byte>(),
                      (end - begin) * number_bytes);
        }
      }
      row_start += columns.count * number_bytes;
    }
  }
}

std::span<const std::byte> Windows::memory_of(Source map, Range rows, int64_t part, int64_t parts) const {
  const auto pixel_of = [&](int64_t row) {
    return row * shape_.height * shape_.width / (batch_rows_ / shape_.batch);
  };
  const Range pixels{pixel_of(rows.first), pixel_of(rows.end()) - pixel_of(rows.first)};
  return part_of_rows(map, shape_.in_channels, pixels, part, parts);
}

void Windows::weights_to_row(const float* weights, Range columns, float* row) const {
  const int64_t taps = shape_.taps();
  int64_t tap = columns.first / shape_.in_channels;
  int64_t channel = columns.first % shape_.in_channels;
  for (int64_t column = 0; column < columns.count; ++column) {
    row[column] = tap < taps ? weights[channel * taps + tap] : 0;
    if (++channel == shape_.in_channels) {
      channel = 0;
      ++tap;
    }
  }
}

void Windows::row_to_weights(const float* row, float* weights) const {
  for (int64_t channel = 0; channel < shape_.in_channels; ++channel) {
    for (int64_t tap = 0; tap < shape_.taps(); ++tap) {
      *weights++ = row[tap * shape_.in_channels + channel];
    }
  }
}

}  // namespace sidelight::cpu
