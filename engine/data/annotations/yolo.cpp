#include <map>

#include "base/error.hpp"
#include "data/annotations/annotation.hpp"
#include "data/annotations/words.hpp"

namespace sidelight {
namespace {

std::optional<size_t> class_number(std::string_view text) {
  const std::optional<double> number = coordinate_in(text);
  return number && *number >= 0 && *number == std::floor(*number)
             ? std::optional(static_cast<size_t>(*number))
             : std::nullopt;
}

/// Cuts at each separator that is outside quotes.
std::vector<std::string_view> split_outside_quotes(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool starts_word =
        at == 0 || std::string_view(" ,:[{").find(text[at - 1]) != std::string_view::npos;
    if (quote != 0) {
      quote = letter == quote ? '\0' : quote;
    } else if ((letter == '\'' || letter == '"') && starts_word) {
      quote = letter;
    } else if (letter == separator) {
      parts.push_back(text.substr(start, at - start));
      start = at + 1;
    }
  }
  parts.push_back(text.substr(start));
  return parts;
}

std::string unquoted(std::string_view text) {
  text = trim(text);
  const bool is_quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '\'' || text[0] == '"');
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

/// What follows `names:`, up to the next key and without comments. Nothing if there is no such key.
std::optional<std::string> names_block(const std::string& text) {
  constexpr std::string_view key = "names:";
  std::optional<std::string> block;
  for (const std::string_view whole : lines_of(text)) {
    const std::string_view line = split_outside_quotes(whole, '#')[0];
    if (!block && line.starts_with(key)) {
      block = line.substr(key.size());
    } else if (block && !line.empty()) {
      if (std::isalpha(static_cast<unsigned char>(line[0])) != 0) {
        break;
      }
      block->append("\n").append(line);
    }
  }
  return block;
}

/// `names` as a list or as a map from numbers, either in brackets or with a line for each.
std::vector<std::string> names_in_yaml(const fs::path& file) {
  const std::optional<std::string> block = names_block(read_annotation_text(file));
  if (!block) {
    return {};
  }
  const auto refusal = [&] {
    return InputError(
        "{}: `names` must be a plain list, or a map from 0, 1, 2 and so on; or put a classes.txt "
        "with a name on each line beside the labels",
        file.string());
  };
  const std::string_view text = trim(*block);
  const bool is_list = text.starts_with('[') && text.ends_with(']');
  const bool is_map = text.starts_with('{') && text.ends_with('}');
  std::map<size_t, std::string> by_number;
  for (const std::string_view part :
       is_list || is_map ? split_outside_quotes(text.substr(1, text.size() - 2), ',') : lines_of(text)) {
    const std::string_view item = trim(part);
    if (item.empty()) {
      continue;
    }
    if (is_list || item.starts_with("- ")) {
      by_number.emplace(by_number.size(), unquoted(is_list ? item : item.substr(2)));
      continue;
    }
    const size_t colon = item.find(':');
    const std::optional<size_t> number = class_number(unquoted(item.substr(0, colon)));
    if (colon == std::string_view::npos || !number ||
        !by_number.emplace(*number, unquoted(item.substr(colon + 1))).second) {
      throw refusal();
    }
  }
  std::vector<std::string> names;
  for (const auto& [number, name] : by_number) {
    if (number != names.size()) {
      throw refusal();
    }
    names.push_back(name);
  }
  return names;
}

std::vector<std::string> names_in_lines(const fs::path& file) {
  const std::string text = read_annotation_text(file);
  std::vector<std::string> names;
  for (const std::string_view line : lines_of(trim(text))) {
    names.emplace_back(trim(line));
  }
  return names;
}

}  // namespace

std::vector<std::string> find_yolo_classes(const fs::path& folder) {
  for (const fs::path& place : {folder, folder.parent_path(), folder.parent_path().parent_path()}) {
    for (const char* name : {"classes.txt", "obj.names", "data.yaml", "data.yml", "dataset.yaml"}) {
      const fs::path file = place / name;
      if (std::error_code error; fs::is_regular_file(file, error)) {
        const bool is_yaml = file.extension() == ".yaml" || file.extension() == ".yml";
        return is_yaml ? names_in_yaml(file) : names_in_lines(file);
      }
    }
  }
  return {};
}

Annotation read_yolo(const fs::path& file, const std::vector<std::string>& classes) {
  const std::string text = read_annotation_text(file);
  Annotation annotation{.is_normalised = true};
  int64_t line_number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++line_number;
    const std::vector<std::string_view> words = words_of(line);
    if (words.empty()) {
      continue;
    }
    std::vector<double> numbers;
    for (const std::string_view word : words) {
      if (const std::optional<double> number = coordinate_in(word)) {
        numbers.push_back(*number);
      }
    }
    // A sixth number is a confidence or a track.
    const std::optional<size_t> number = class_number(words[0]);
    if (!number || numbers.size() != words.size() || numbers.size() < 5 || numbers.size() > 6) {
      throw InputError(
          "{}:{}: a YOLO box is a class number, then centre x, centre y, width and height, not "
          "'{:.80}'; outlines and key points are not read",
          file.string(), line_number, line);
    }
    const double x = numbers[1];
    const double y = numbers[2];
    const double width = numbers[3];
    const double height = numbers[4];
    if (std::max({x, y, width, height}) > 2) {
      throw InputError(
          "{}:{}: '{:.80}' seems to be in pixels; YOLO boxes are shares of the image, from 0 to 1",
          file.string(), line_number, line);
    }
    if (!classes.empty() && *number >= classes.size()) {
      throw InputError("{}:{}: there is no class {}; the file of class names has {}, counted from 0",
                       file.string(), line_number, *number, classes.size());
    }
    annotation.boxes.push_back({.left = x - width / 2,
                                .top = y - height / 2,
                                .right = x + width / 2,
                                .bottom = y + height / 2,
                                .label = classes.empty() ? std::to_string(*number) : classes[*number]});
  }
  return annotation;
}

}  // namespace sidelight
