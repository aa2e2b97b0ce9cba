// LabelMe's files and GeoJSON: one for each image, with lists of points.
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/json_depth.hpp"
#include "base/text.hpp"
#include "data/annotations/drawn_shapes.hpp"
#include "data/annotations/outline.hpp"
#include "data/annotations/words.hpp"

namespace sidelight {
namespace {

using Json = nlohmann::json;

/// Null if there is none.
const Json& field(const Json& object, const char* name) {
  static const Json none;
  return object.contains(name) ? object[name] : none;
}

const Json::array_t& as_list(const Json& value, const char* name) {
  if (!value.is_array()) {
    throw InputError("its \"{}\" must be a list, not {:.80}", name, value.dump());
  }
  return value.get_ref<const Json::array_t&>();
}

std::string as_name(const Json& value) {
  return value.is_string()   ? std::string(trim(value.get_ref<const std::string&>()))
         : value.is_number() ? value.dump()
                             : "";
}

std::vector<double> numbers_of_points(const Json& points, const char* name) {
  std::vector<double> numbers;
  for (const Json& point : as_list(points, name)) {
    for (size_t axis = 0; axis < 2; ++axis) {
      if (!point.is_array() || point.size() < 2 || !point[axis].is_number() ||
          std::abs(point[axis].get<double>()) >= 1e9) {
        throw InputError("a point must be [x, y] in pixels, not {:.80}", point.dump());
      }
      numbers.push_back(point[axis].get<double>());
    }
  }
  return numbers;
}

Box box_of_labelme_shape(const Json& shape) {
  const std::string kind = as_name(field(shape, "shape_type"));
  const std::vector<double> points = numbers_of_points(field(shape, "points"), "points");
  if (kind == "circle" && points.size() == 4) {
    const double radius = std::hypot(points[2] - points[0], points[3] - points[1]);
    return {points[0] - radius, points[1] - radius, points[0] + radius, points[1] + radius};
  }
  Box box = box_around(points);
  if (kind == "mask" && !points.empty()) {
    // Its corners are its first and last pixel.
    ++box.right;
    ++box.bottom;
    return box;
  }
  // The first versions had only polygons, and did not say so.
  const bool is_area = kind.empty() || kind == "polygon" || kind == "rectangle" || kind == "rotation" ||
                       kind == "oriented_rectangle";
  return is_area ? box : Box();
}

Annotation labelme_annotation(const Json& document) {
  const auto length = [&](const char* name) {
    return std::max<int64_t>(0, std::llround(coordinate_in(as_name(field(document, name))).value_or(0)));
  };
  Annotation annotation{.width = length("imageWidth"), .height = length("imageHeight")};
  for (const Json& shape : as_list(field(document, "shapes"), "shapes")) {
    annotation.boxes.emplace_back(box_of_labelme_shape(shape)).label = as_name(field(shape, "label"));
  }
  // A flag alone may say that there is a finding somewhere.
  for (const auto& flag : field(document, "flags").items()) {
    if (annotation.boxes.empty() && flag.value() == true) {
      annotation.boxes.push_back({.label = flag.key()});
    }
  }
  return annotation;
}

/// QuPath writes a name, or the names of a derived class; scripts often write the text alone.
std::string class_of_feature(const Json& properties) {
  const Json& given = field(properties, "classification");
  std::vector<std::string> parts;
  for (const Json& part : given.is_array() ? given : field(given, "names")) {
    parts.push_back(as_name(part));
  }
  for (const std::string& name : {join(parts, ": "), as_name(field(given, "name")), as_name(given),
                                  as_name(field(properties, "class")), as_name(field(properties, "label"))}) {
    if (!name.empty()) {
      return name;
    }
  }
  return "";
}

void add_geojson(const Json& object, const std::string& label, std::vector<Box>& boxes) {
  const std::string kind = as_name(field(object, "type"));
  const auto add_each = [&](const Json& list, const char* name) {
    for (const Json& part : as_list(list, name)) {
      add_geojson(part, label, boxes);
    }
  };
  // The first ring is the outer one.
  const auto add_polygon = [&](const Json& rings) {
    const bool is_empty = as_list(rings, "coordinates").empty();
    boxes.emplace_back(is_empty ? Box() : box_around(numbers_of_points(rings[0], "coordinates"))).label =
        label;
  };
  if (object.contains("crs") && !object["crs"].is_null()) {
    throw InputError("it has a \"crs\", so its coordinates are those of a map; convert them to pixels");
  }
  if (object.is_array()) {
    add_each(object, "features");
  } else if (kind == "FeatureCollection") {
    add_each(field(object, "features"), "features");
  } else if (kind == "GeometryCollection") {
    add_each(field(object, "geometries"), "geometries");
  } else if (kind == "Feature" || object.contains("geometry")) {
    add_geojson(field(object, "geometry"), class_of_feature(field(object, "properties")), boxes);
  } else if (kind == "Polygon") {
    add_polygon(field(object, "coordinates"));
  } else if (kind == "MultiPolygon") {
    std::ranges::for_each(as_list(field(object, "coordinates"), "coordinates"), add_polygon);
  } else if (object.is_null() || kind.ends_with("Point") || kind.ends_with("LineString")) {
    boxes.push_back({.label = label});
  } else {
    throw InputError("it has the \"type\" '{:.40}' where a feature or a shape should be", kind);
  }
}

template <typename Reader>
Annotation read_json_shapes(const fs::path& file, const char* format, const Reader& read) {
  const std::string text = read_annotation_text(file);
  try {
    return read(Json::parse(shallow_json(text, "it")));
  } catch (const Json::exception& error) {
    throw InputError("{} is not whole JSON: {:.300}", file.string(), error.what());
  } catch (const InputError& error) {
    throw InputError("{} cannot be read as {}: {}", file.string(), format, error.what());
  }
}

}  // namespace

Annotation read_labelme(const fs::path& file) {
  return read_json_shapes(file, "LabelMe's shapes", labelme_annotation);
}

Annotation read_geojson(const fs::path& file) {
  return read_json_shapes(file, "GeoJSON", [](const Json& document) {
    Annotation annotation;
    add_geojson(document, "", annotation.boxes);
    return annotation;
  });
}

}  // namespace sidelight
