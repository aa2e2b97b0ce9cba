#include "data/annotations/box_formats.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/annotations/drawn_shapes.hpp"
#include "data/annotations/file_names.hpp"
#include "data/annotations/nearest_images.hpp"
#include "data/annotations/words.hpp"
#include "data/annotations/yolo_set.hpp"
#include "formats/codecs.hpp"

namespace sidelight {
namespace {

using Files = std::vector<std::string>;

/// Text files that lie among labels without being any.
bool is_note(const std::string& file) {
  const std::string name = lower_case(file_name_of(file));
  return name == "classes.txt" || name == "license.txt" || name.starts_with("readme.");
}

Files files_in_format(const Files& files, BoxFormat format) {
  using enum BoxFormat;
  if (format == geojson) {
    const Files own = with_extension(files, ".geojson");
    return own.empty() ? with_extension(files, ".json") : own;
  }
  Files found = with_extension(files, format == voc || format == cvat       ? ".xml"
                                      : format == coco || format == labelme ? ".json"
                                                                            : ".txt");
  std::erase_if(found, is_note);
  return found;
}

/// Gives `detect` if the text does not tell. `usual` is a format with the file's extension.
BoxFormat format_of_text(std::string_view text, BoxFormat usual) {
  using enum BoxFormat;
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (usual == voc) {
    return has("<annotations") ? cvat : has("<annotation") ? voc : detect;
  }
  if (usual == coco) {
    if (has("\"shapes\"") && (has("\"imagePath\"") || !has("\"images\""))) {
      return labelme;
    }
    return has("\"images\"")                                        ? coco
           : has("\"coordinates\"") || has("\"FeatureCollection\"") ? geojson
                                                                    : detect;
  }
  return trim(text).empty() ? detect : is_sun_text(text) ? sun : yolo;
}

BoxFormat detect_format(const fs::path& folder, const Files& files) {
  using enum BoxFormat;
  Files examples = with_extension(files, ".geojson");
  examples.resize(std::min<size_t>(examples.size(), 1));
  BoxFormat found = examples.empty() ? detect : geojson;
  // What shows no format, such as a JSON file of notes, counts only if nothing else does.
  BoxFormat fallback = detect;
  for (const BoxFormat usual : {yolo, voc, coco}) {
    for (const std::string& file : files_in_format(files, usual)) {
      fallback = fallback == detect ? usual : fallback;
      if (const BoxFormat own = format_of_text(read_annotation_text(folder / file), usual); own != detect) {
        examples.push_back(file);
        found = own;
        break;
      }
    }
  }
  if (examples.size() > 1) {
    throw InputError(
        "{} holds several kinds of file that could be boxes ({}); set `box_format` to \"voc\", "
        "\"coco\", \"yolo\", \"cvat\", \"labelme\", \"geojson\" or \"sun\"",
        folder.string(), join(examples));
  }
  return found == detect ? fallback : found;
}

/// A file for each image, which may keep the image's extension, as "slide.tif.geojson" does.
AnnotationList list_by_file(const fs::path& folder, const Files& files, Annotation (*read)(const fs::path&)) {
  Files names = files;
  for (std::string& name : names) {
    if (const std::string_view stem = without_extension(name); has_image_extension(stem)) {
      name = std::string(without_extension(stem)) + name.substr(stem.size());
    }
  }
  return {folder, std::move(names), [=](int64_t index) { return read(folder / files[index]); }};
}

AnnotationList list_yolo(const fs::path& boxes, const fs::path& folder, const Files& all,
                         const Files& files) {
  const auto set = std::make_shared<YoloSet>(folder, all, files);
  AnnotationList list{boxes, files, [=](int64_t index) {
                        return read_yolo(folder / files[index], set->around(files[index]));
                      }};
  list.yolo = all.empty() ? nullptr : set;
  return list;
}

}  // namespace

AnnotationList list_voc_files(const fs::path& folder) {
  return list_by_file(folder, with_extension(list_all_files(folder), ".xml"), read_voc);
}

AnnotationList list_annotations(const fs::path& boxes, BoxFormat format, const fs::path& root,
                                const Files& images) {
  using enum BoxFormat;
  const bool is_folder = fs::is_directory(boxes);
  const fs::path folder = is_folder ? boxes : boxes.parent_path();
  const Files all = is_folder ? list_all_files(folder) : Files{boxes.filename().string()};
  format = format == detect ? detect_format(folder, all) : format;
  const Files files = is_folder ? files_in_format(all, format) : all;
  if (files.empty() || format == detect) {
    throw InputError(
        "there are no boxes in {}; `boxes` takes VOC's or CVAT's .xml, COCO's or LabelMe's .json, .geojson, "
        "or "
        "YOLO's or SUN's .txt files",
        boxes.string());
  }
  if (format == voc || format == labelme || format == geojson) {
    return list_by_file(folder, files,
                        format == voc       ? read_voc
                        : format == labelme ? read_labelme
                                            : read_geojson);
  }
  if (format == yolo) {
    return list_yolo(boxes, folder, is_folder ? all : Files(), files);
  }
  std::vector<AnnotationFile> held;
  for (const std::string& file : files) {
    const fs::path from_root = (folder / file).lexically_relative(root);
    held.push_back({from_root.native().starts_with("..") ? file : from_root.native(),
                    (format == coco   ? read_coco
                     : format == cvat ? read_cvat
                                      : read_sun)(folder / file)});
  }
  if (format != sun) {
    name_nearest_images(held, images);
  }
  std::vector<Annotation> annotations;
  for (AnnotationFile& file : held) {
    std::ranges::move(file.annotations, std::back_inserter(annotations));
  }
  return list_of(boxes, std::move(annotations));
}

}  // namespace sidelight
