// Lines, words and numbers in annotation files.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/numbers.hpp"

namespace sidelight {

inline std::string read_annotation_text(const fs::path& file) {
  return without_byte_order_mark(read_file(file), file.string());
}

/// The pieces between any of the separators, without the empty ones.
inline std::vector<std::string_view> words_of(std::string_view text, std::string_view separators = " \t") {
  std::vector<std::string_view> words;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

/// With the empty ones, so that line numbers hold. A line ends with LF, CRLF or CR.
inline std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  }
  return lines;
}

/// A number with a decimal point or comma, of a size that a place in an image could have.
inline std::optional<double> coordinate_in(std::string_view text) {
  const std::optional<double> number = parse_number(trim(text), text.find(',') < text.size() ? ',' : '.');
  return number && std::abs(*number) < 1e9 ? number : std::nullopt;
}

inline std::string with_forward_slashes(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return path;
}

}  // namespace sidelight
