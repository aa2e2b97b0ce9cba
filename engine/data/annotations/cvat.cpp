#include <pugixml.hpp>

#include <map>
#include <set>

#include "base/error.hpp"
#include "data/annotations/drawn_shapes.hpp"
#include "data/annotations/outline.hpp"
#include "data/annotations/words.hpp"

namespace sidelight {
namespace {

using Node = pugi::xml_node;

constexpr int64_t most_video_frames = 2'000'000;

double number_in(const Node& shape, const char* name) {
  const std::optional<double> number = coordinate_in(shape.attribute(name).value());
  if (!number) {
    throw InputError("the <{}> at character {} must have a number as `{}`, not '{:.40}'", shape.name(),
                     shape.offset_debug(), name, shape.attribute(name).value());
  }
  return *number;
}

int64_t count_in(std::string_view text) {
  return std::max<int64_t>(0, std::llround(coordinate_in(text).value_or(0)));
}

std::vector<double> points_in(const Node& shape) {
  std::vector<double> numbers;
  const std::vector<std::string_view> words = words_of(shape.attribute("points").value(), ",; ");
  for (const std::string_view word : words) {
    if (const std::optional<double> number = coordinate_in(word)) {
      numbers.push_back(*number);
    }
  }
  if (numbers.size() != words.size() || numbers.size() % 2 != 0) {
    throw InputError("the <{}> at character {} must have `points` such as \"1,2;3,4;5,6\"", shape.name(),
                     shape.offset_debug());
  }
  return numbers;
}

Box box_around_shape(const Node& shape) {
  const std::string_view kind = shape.name();
  const auto number = [&](const char* name) { return number_in(shape, name); };
  const double degrees = shape.attribute("rotation").empty() ? 0 : number("rotation");
  if (kind == "box") {
    return box_around_turned({number("xtl"), number("ytl"), number("xbr"), number("ybr")}, degrees);
  }
  if (kind == "ellipse") {
    return box_around_turned({number("cx") - number("rx"), number("cy") - number("ry"),
                              number("cx") + number("rx"), number("cy") + number("ry")},
                             degrees, /*is_ellipse=*/true);
  }
  if (kind == "mask") {
    return {number("left"), number("top"), number("left") + number("width"),
            number("top") + number("height")};
  }
  if (kind == "cuboid") {
    std::vector<double> corners;
    for (const char* corner : {"tl1", "bl1", "tr1", "br1", "tl2", "bl2", "tr2", "br2"}) {
      for (const char axis : {'x', 'y'}) {
        corners.push_back(number((axis + std::string(corner)).c_str()));
      }
    }
    return box_around(corners);
  }
  return kind == "polygon" ? box_around(points_in(shape)) : Box();
}

void add_shape(Annotation& frame, const Node& shape, const Node& labelled, const std::string& object = "") {
  Box& box = frame.boxes.emplace_back(box_around_shape(shape));
  box.label = trim(labelled.attribute("label").value());
  box.object = object;
}

std::vector<Annotation> read_images(const Node& root) {
  std::set<std::string_view> subsets;
  for (const Node& image : root.children("image")) {
    subsets.insert(image.attribute("subset").value());
  }
  std::vector<Annotation> frames;
  for (const Node& image : root.children("image")) {
    // A project's export has a folder for each subset.
    const fs::path name = fs::path(subsets.size() > 1 ? image.attribute("subset").value() : "") /
                          with_forward_slashes(image.attribute("name").value());
    Annotation& frame =
        frames.emplace_back(Annotation{.frame = name.lexically_normal(),
                                       .width = count_in(image.attribute("width").value()),
                                       .height = count_in(image.attribute("height").value())});
    for (const Node& shape : image.children()) {
      if (shape.type() == pugi::node_element && std::string_view(shape.name()) != "tag") {
        add_shape(frame, shape, shape);
      }
    }
    // A tag alone may say that there is a finding somewhere.
    if (frame.boxes.empty() && !image.child("tag").empty()) {
      add_shape(frame, image.child("tag"), image.child("tag"));
    }
  }
  return frames;
}

/// The export has each frame of a track, also those between its key frames.
std::vector<Annotation> read_tracks(const Node& root, const std::string& video) {
  const Node meta = root.child("meta");
  const auto stated = [&](const char* name) {
    return meta.find_node([&](const Node& node) { return std::string_view(node.name()) == name; });
  };
  const Annotation blank{.width = count_in(stated("original_size").child("width").text().get()),
                         .height = count_in(stated("original_size").child("height").text().get())};
  std::map<int64_t, Annotation> by_number;
  if (const Node stop = stated("stop_frame"); !stop.empty()) {
    const std::string_view filter = stated("frame_filter").text().get();
    const int64_t step = std::max<int64_t>(1, count_in(filter.substr(filter.find('=') + 1)));
    const int64_t first = count_in(stated("start_frame").text().get());
    const int64_t last = count_in(stop.text().get());
    if ((last - first) / step >= most_video_frames) {
      throw InputError("its video has more than {} frames; export it in parts", most_video_frames);
    }
    for (int64_t number = first; number <= last; number += step) {
      by_number.emplace(number, blank);
    }
  }
  for (const Node& track : root.children("track")) {
    if (std::string_view(track.attribute("task_id").value()) !=
        root.child("track").attribute("task_id").value()) {
      throw InputError(
          "it has the tracks of several videos; export each task alone, or the project for images");
    }
    for (const Node& shape : track.children()) {
      if (shape.type() == pugi::node_element && !shape.attribute("outside").as_bool()) {
        add_shape(by_number.try_emplace(std::llround(number_in(shape, "frame")), blank).first->second, shape,
                  track, fmt::format("{}#{}", video, track.attribute("id").value()));
      }
    }
  }
  for (const Node& tag : root.children("tag")) {
    Annotation& frame = by_number.try_emplace(std::llround(number_in(tag, "frame")), blank).first->second;
    if (frame.boxes.empty()) {
      add_shape(frame, tag, tag);
    }
  }
  std::vector<Annotation> frames;
  for (auto& [number, frame] : by_number) {
    frame.frame = fmt::format("frame_{:06}", number);
    frames.push_back(std::move(frame));
  }
  return frames;
}

}  // namespace

std::vector<Annotation> read_cvat(const fs::path& file) {
  const std::string bytes = read_file(file);
  pugi::xml_document document;
  if (const pugi::xml_parse_result result = document.load_buffer(bytes.data(), bytes.size()); !result) {
    throw InputError("{} is not whole XML ({}, at character {}); repair or remove it", file.string(),
                     lower_case(result.description()), result.offset);
  }
  const Node root = document.document_element();
  try {
    if (std::string_view(root.name()) != "annotations") {
      throw InputError("it starts with <{}>, not <annotations>", root.name());
    }
    if (!root.child("image").empty() && !root.child("track").empty()) {
      throw InputError("it has both <image> and <track>; export it again as \"CVAT for images\"");
    }
    return root.child("image").empty() ? read_tracks(root, file.parent_path().filename() / file.stem())
                                       : read_images(root);
  } catch (const InputError& error) {
    throw InputError("{} cannot be read as CVAT's XML: {}", file.string(), error.what());
  }
}

}  // namespace sidelight
