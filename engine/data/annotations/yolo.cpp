#include "base/error.hpp"
#include "data/annotations/outline.hpp"
#include "data/annotations/words.hpp"
#include "data/annotations/yolo_set.hpp"

namespace sidelight {
namespace {

using Coordinates = std::span<const double>;

Box centred_box(Coordinates numbers) {
  return {numbers[0] - numbers[2] / 2, numbers[1] - numbers[3] / 2, numbers[0] + numbers[2] / 2,
          numbers[1] + numbers[3] / 2};
}

/// Whether a box is followed by points that each have x, y and a visibility of 0, 1 or 2.
bool has_key_points(Coordinates numbers) {
  if (numbers.size() % 3 != 1) {
    return false;
  }
  const Box box = centred_box(numbers);
  bool could_be_outline = numbers.size() % 2 == 0;
  bool are_in_box = true;
  for (size_t at = 4; at < numbers.size(); at += 3) {
    const double x = numbers[at];
    const double y = numbers[at + 1];
    const double visibility = numbers[at + 2];
    if (visibility != 0 && visibility != 1 && visibility != 2) {
      return false;
    }
    could_be_outline = could_be_outline && visibility != 2;
    are_in_box =
        are_in_box &&
        (visibility == 0 ? x == 0 && y == 0 : x > box.left && x < box.right && y > box.top && y < box.bottom);
  }
  // An outline along the image's edge has its share of 0 and 1 too.
  return !could_be_outline || are_in_box;
}

/// The numbers that give the place: four for a box, and more for an outline. None if they are neither.
Coordinates place_in(Coordinates numbers, size_t key_point_numbers) {
  if (numbers.size() < 4) {
    return {};
  }
  // One number more is a confidence or a track.
  const size_t rest = numbers.size() - 4;
  if (rest <= 1 || (key_point_numbers > 0 ? rest == key_point_numbers || rest == key_point_numbers + 1
                                          : has_key_points(numbers))) {
    return numbers.first(4);
  }
  return key_point_numbers == 0 && rest % 2 == 0 ? numbers : Coordinates();
}

}  // namespace

Annotation read_yolo(const fs::path& file, const YoloFolder& folder) {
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
    const bool has_class =
        numbers.size() == words.size() && numbers[0] >= 0 && numbers[0] == std::floor(numbers[0]);
    const Coordinates place =
        has_class ? place_in(Coordinates(numbers).subspan(1), folder.key_point_numbers) : Coordinates();
    if (place.empty()) {
      throw InputError(
          "{}:{}: a YOLO box is a class number, then centre x, centre y, width and height and any key points "
          "of `kpt_shape`, or else the x and y of each corner; not '{:.80}'",
          file.string(), line_number, line);
    }
    if (std::ranges::max(place) > 2) {
      throw InputError(
          "{}:{}: '{:.80}' seems to be in pixels; YOLO boxes are shares of the image, from 0 to 1",
          file.string(), line_number, line);
    }
    const auto number = static_cast<size_t>(numbers[0]);
    if (!folder.classes.empty() && !folder.classes.contains(number)) {
      throw InputError("{}:{}: there is no class {}; the file of class names has {}, counted from 0",
                       file.string(), line_number, number, folder.classes.size());
    }
    Box& box = annotation.boxes.emplace_back(place.size() == 4 ? centred_box(place) : box_around(place));
    box.label = folder.classes.empty() ? std::to_string(number) : folder.classes.at(number);
  }
  return annotation;
}

}  // namespace sidelight
