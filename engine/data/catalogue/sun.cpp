#include <map>

#include "base/error.hpp"
#include "data/annotations/annotation.hpp"
#include "data/annotations/words.hpp"

namespace sidelight {
namespace {

struct SunLine {
  std::string_view frame;
  std::vector<Box> boxes;
};

/// A name, which may hold spaces, and then one or more of "xmin,ymin,xmax,ymax,class".
std::optional<SunLine> parse_line(std::string_view line) {
  const size_t comma = line.find(',');
  const size_t gap = line.find_last_of(" \t", comma);
  if (comma == std::string_view::npos || gap == std::string_view::npos) {
    return std::nullopt;
  }
  std::vector<double> numbers;
  for (const std::string_view word : words_of(line.substr(gap), " \t,")) {
    const std::optional<double> number = coordinate_in(word);
    if (!number) {
      return std::nullopt;
    }
    numbers.push_back(*number);
  }
  if (numbers.empty() || numbers.size() % 5 != 0) {
    return std::nullopt;
  }
  SunLine parsed{trim(line.substr(0, gap))};
  for (size_t at = 0; at < numbers.size(); at += 5) {
    // Class 0 is a polyp, and class 1 says that there is none.
    if (numbers[at + 4] == 0) {
      parsed.boxes.push_back({numbers[at], numbers[at + 1], numbers[at + 2], numbers[at + 3], "polyp"});
    } else if (numbers[at + 4] != 1) {
      return std::nullopt;
    }
  }
  return parsed;
}

}  // namespace

bool is_sun_text(std::string_view text) {
  const std::vector<std::string_view> lines = lines_of(trim(text));
  return !lines.empty() && parse_line(lines[0]) && !coordinate_in(words_of(lines[0])[0]);
}

std::vector<Annotation> read_sun(const fs::path& file) {
  const std::string text = read_annotation_text(file);
  std::vector<Annotation> annotations;
  std::map<std::string_view, size_t> by_frame;
  int64_t line_number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++line_number;
    if (trim(line).empty()) {
      continue;
    }
    const std::optional<SunLine> parsed = parse_line(trim(line));
    if (!parsed) {
      throw InputError(
          "{}:{}: a SUN box is an image's name, then xmin,ymin,xmax,ymax and a class of 0 or 1, "
          "not '{:.160}'",
          file.string(), line_number, line);
    }
    const auto [known, is_new] = by_frame.emplace(parsed->frame, annotations.size());
    if (is_new) {
      // A file is named after the folder of its frames.
      annotations.push_back(
          {.frame = file.stem().string() + '/' + with_forward_slashes(std::string(parsed->frame))});
    }
    std::vector<Box>& boxes = annotations[known->second].boxes;
    boxes.insert(boxes.end(), parsed->boxes.begin(), parsed->boxes.end());
  }
  return annotations;
}

}  // namespace sidelight
