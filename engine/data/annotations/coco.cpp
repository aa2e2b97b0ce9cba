#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <map>

#include "base/error.hpp"
#include "data/annotations/annotation.hpp"
#include "data/annotations/outline.hpp"
#include "data/annotations/words.hpp"

namespace sidelight {
namespace {

using Json = nlohmann::json;

constexpr int deepest_nesting = 64;

/// Leaves out the outlines, which are most of a file.
Json parse_without_outlines(const std::string& text) {
  using enum Json::parse_event_t;
  std::map<std::string, Json> lists;
  std::string section;
  Json document = Json::parse(text, [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > deepest_nesting) {
      throw InputError("it is nested more than {} deep", deepest_nesting);
    }
    if (event == key && depth == 1) {
      section = parsed.get<std::string>();
    }
    // After each entry the parser searches the list that holds it, so the entries are kept elsewhere.
    if (event == object_end && depth == 2) {
      lists[section].push_back(std::move(parsed));
      return false;
    }
    return event != key || (parsed != "segmentation" && parsed != "keypoints");
  });
  for (auto& [name, entries] : lists) {
    if (document.contains(name) && document[name].is_array()) {
      if (!document[name].empty()) {
        throw InputError("its \"{}\" has an entry that is not an object", name);
      }
      document[name] = std::move(entries);
    }
  }
  return document;
}

const Json& member(const Json& entry, const char* name, std::string_view place) {
  if (!entry.contains(name)) {
    throw InputError("{} has no \"{}\"", place, name);
  }
  return entry[name];
}

const Json& list_in(const Json& document, const char* name) {
  const Json& list = member(document, name, "it");
  if (!list.is_array()) {
    throw InputError("its \"{}\" is not a list", name);
  }
  return list;
}

/// Tools write the same id as 7, 7.0 or "7".
std::string text_of(const Json& value) {
  if (value.is_string()) {
    return value.get<std::string>();
  }
  return value.is_number_float() ? fmt::format("{}", value.get<double>()) : value.dump();
}

int64_t stated_length(const Json& image, const char* side) {
  return image.contains(side)
             ? std::max<int64_t>(0, std::llround(coordinate_in(text_of(image[side])).value_or(0)))
             : 0;
}

/// In degrees. CVAT gives the box as it was before it was turned.
double rotation_of(const Json& entry, const std::string& place) {
  const bool is_attribute = entry.contains("attributes") && entry["attributes"].contains("rotation");
  const Json& owner = is_attribute ? entry["attributes"] : entry;
  if (!owner.contains("rotation") || owner["rotation"].is_null()) {
    return 0;
  }
  const std::optional<double> degrees = coordinate_in(text_of(owner["rotation"]));
  if (!degrees) {
    throw InputError("{} must have a \"rotation\" in degrees, not {:.80}", place, owner["rotation"].dump());
  }
  return *degrees;
}

/// One that has no place stays as a box of zero area, so that its frame does not pass for empty.
Box box_of(const Json& entry, const std::string& place) {
  if (!entry.contains("bbox") || entry["bbox"].empty()) {
    return {};
  }
  const Json& list = entry["bbox"];
  std::vector<double> numbers;
  for (const Json& value : list) {
    if (const std::optional<double> number = coordinate_in(text_of(value))) {
      numbers.push_back(*number);
    }
  }
  if (!list.is_array() || list.size() != 4 || numbers.size() != 4) {
    throw InputError("{} must have a \"bbox\" of [x, y, width, height], not {:.80}", place, list.dump());
  }
  const std::string crowd = entry.contains("iscrowd") ? text_of(entry["iscrowd"]) : "0";
  return box_around_turned({.left = numbers[0],
                            .top = numbers[1],
                            .right = numbers[0] + numbers[2],
                            .bottom = numbers[1] + numbers[3],
                            .is_crowd = crowd == "1" || crowd == "true"},
                           rotation_of(entry, place));
}

std::vector<Annotation> annotations_in(const Json& document) {
  std::map<std::string, std::string> classes;
  if (document.contains("categories")) {
    for (const Json& category : list_in(document, "categories")) {
      classes[text_of(member(category, "id", "a category"))] =
          text_of(member(category, "name", "a category"));
    }
  }

  std::vector<Annotation> annotations;
  std::map<std::string, size_t> by_id;
  for (const Json& image : list_in(document, "images")) {
    const std::string place = fmt::format("images[{}]", annotations.size());
    const std::string id = text_of(member(image, "id", place));
    if (!by_id.emplace(id, annotations.size()).second) {
      throw InputError("{} repeats the id {}", place, id);
    }
    const fs::path name = with_forward_slashes(text_of(member(image, "file_name", place)));
    annotations.push_back({.frame = name.lexically_normal().string(),
                           .width = stated_length(image, "width"),
                           .height = stated_length(image, "height")});
  }

  int64_t count = 0;
  for (const Json& entry : list_in(document, "annotations")) {
    const std::string place = fmt::format("annotations[{}]", count++);
    const std::string id = text_of(member(entry, "image_id", place));
    const auto image = by_id.find(id);
    if (image == by_id.end()) {
      throw InputError("{} has the image_id {}, which no image has", place, id);
    }
    Box& box = annotations[image->second].boxes.emplace_back(box_of(entry, place));
    const std::string category = entry.contains("category_id") ? text_of(entry["category_id"]) : "";
    box.label = classes.contains(category) ? classes.at(category) : category;
  }
  return annotations;
}

}  // namespace

std::vector<Annotation> read_coco(const fs::path& file) {
  const std::string text = read_annotation_text(file);
  try {
    return annotations_in(parse_without_outlines(text));
  } catch (const Json::exception& error) {
    throw InputError("{} is not whole JSON: {:.300}", file.string(), error.what());
  } catch (const InputError& error) {
    throw InputError("{} cannot be read as COCO boxes: {}", file.string(), error.what());
  }
}

}  // namespace sidelight
