#include <pugixml.hpp>

#include "base/error.hpp"
#include "data/annotations/annotation.hpp"
#include "data/annotations/words.hpp"

namespace sidelight {
namespace {

std::string text_of(const pugi::xml_node& parent, const char* child) {
  return std::string(trim(parent.child(child).text().get()));
}

double edge_of(const pugi::xml_node& box, const char* edge, const fs::path& file) {
  const std::string text = text_of(box, edge);
  const std::optional<double> number = coordinate_in(text);
  if (!number) {
    throw InputError("{}: a box's <{}> must be a number of pixels, not '{}'", file.string(), edge, text);
  }
  return *number;
}

int64_t stated_length(const pugi::xml_node& root, const char* side) {
  return std::max<int64_t>(0, std::llround(coordinate_in(text_of(root.child("size"), side)).value_or(0)));
}

/// `path` names either the image or its folder.
std::string source_folder_of(const pugi::xml_node& root) {
  const fs::path path = with_forward_slashes(text_of(root, "path"));
  const std::string extension = lower_case(path.extension().string());
  const bool names_image =
      extension == ".jpg" || extension == ".jpeg" || extension == ".png" || extension == ".bmp";
  const std::string folder = (names_image ? path.parent_path() : path).string();
  return folder.empty() ? text_of(root, "folder") : folder;
}

}  // namespace

Annotation read_voc(const fs::path& file) {
  const std::string bytes = read_file(file);
  pugi::xml_document document;
  if (const pugi::xml_parse_result result = document.load_buffer(bytes.data(), bytes.size()); !result) {
    throw InputError("{} is not whole XML ({}, at character {}); repair or remove it", file.string(),
                     lower_case(result.description()), result.offset);
  }
  const pugi::xml_node root = document.document_element();
  if (lower_case(root.name()) != "annotation") {
    throw InputError("{} is not a Pascal VOC file: it starts with <{}>, not <annotation>", file.string(),
                     root.name());
  }
  Annotation annotation{.width = stated_length(root, "width"),
                        .height = stated_length(root, "height"),
                        .source_folder = source_folder_of(root)};
  for (const pugi::xml_node& object : root.children("object")) {
    const Box named{.label = text_of(object, "name"), .object = text_of(object, "unique_id")};
    // An object that has no place stays as a box of zero area, so that its frame does not pass for empty.
    if (object.child("bndbox").empty()) {
      annotation.boxes.push_back(named);
    }
    for (const pugi::xml_node& edges : object.children("bndbox")) {
      Box& box = annotation.boxes.emplace_back(named);
      box.left = edge_of(edges, "xmin", file);
      box.top = edge_of(edges, "ymin", file);
      box.right = edge_of(edges, "xmax", file);
      box.bottom = edge_of(edges, "ymax", file);
    }
  }
  const auto is_box = [](const pugi::xml_node& node) {
    const std::string name = lower_case(node.name());
    return name == "object" || name == "bndbox";
  };
  if (annotation.boxes.empty() && !root.find_node(is_box).empty()) {
    throw InputError("{} has boxes, but not as Pascal VOC has them: <annotation><object><bndbox>",
                     file.string());
  }
  return annotation;
}

}  // namespace sidelight
