#include "experiment/annotation_settings.hpp"

#include <sidelight/limits.hpp>

#include <mutex>

#include "base/text.hpp"
#include "data/annotations/box_files.hpp"
#include "data/annotations/box_rows.hpp"

namespace sidelight {
namespace {

using FrameReader = std::function<AnnotatedFrames()>;

/// Frames that are read when the first of their sets is listed.
class SharedFrames {
 public:
  /// The same object for the same `identity`, for as long as any set holds it.
  static std::shared_ptr<SharedFrames> of(const std::vector<std::string>& identity) {
    static std::mutex lock;
    static std::map<std::vector<std::string>, std::weak_ptr<SharedFrames>> known;
    const std::scoped_lock guard(lock);
    std::shared_ptr<SharedFrames> frames = known[identity].lock();
    if (frames == nullptr) {
      known[identity] = frames = std::make_shared<SharedFrames>();
    }
    return frames;
  }

  const AnnotatedFrames& get(const FrameReader& read, StatedSize stated_size) {
    const std::scoped_lock guard(lock_);
    if (!frames_) {
      AnnotatedFrames frames = read();
      frames.settle_sizes(stated_size);
      frames_ = std::move(frames);
    }
    return *frames_;
  }

 private:
  std::mutex lock_;
  std::optional<AnnotatedFrames> frames_;
};

template <typename Choice>
Choice read_choice(Settings& settings, const std::string& key, const std::string& fallback,
                   const std::map<std::string, Choice>& choices) {
  return choices.at(settings.get(key, fallback, sl::one_of(names_in(choices))));
}

std::string default_take(const std::string& table) {
  return table == "data.side" ? "outside" : "inside";
}

bool read_unannotated_are_empty(Settings& settings, const std::string& table) {
  return read_choice<bool>(settings, table + ".unannotated", "unknown", {{"unknown", false}, {"empty", true}});
}

BoxRecipe read_box_recipe(Settings& settings, const std::string& table) {
  using enum BoxRecipe::Take;
  BoxRecipe recipe;
  recipe.take = read_choice<BoxRecipe::Take>(settings, table + ".take", default_take(table),
                                             {{"inside", inside}, {"outside", outside}, {"frames", frames}});
  recipe.classes = settings.get(table + ".box_classes", sl::Texts()).list();
  recipe.min_diagonal = settings.get(table + ".min_diagonal", recipe.min_diagonal, sl::between(0, 1));
  recipe.min_area = settings.get(table + ".min_area", recipe.min_area, sl::between(0, 1));
  recipe.unannotated_are_empty = read_unannotated_are_empty(settings, table);
  return recipe;
}

/// `identity` tells apart all that `read` depends on.
RowLister read_box_set(Settings& settings, const std::string& table, std::vector<std::string> identity,
                       const FrameReader& read) {
  using enum StatedSize;
  const BoxRecipe recipe = read_box_recipe(settings, table);
  const auto stated_size = read_choice<StatedSize>(settings, table + ".stated_size", "check",
                                                   {{"check", check}, {"scale", scale}, {"ignore", ignore}});
  identity.push_back(std::to_string(static_cast<int>(stated_size)));
  return [=, shared = SharedFrames::of(identity)] { return box_rows(shared->get(read, stated_size), recipe); };
}

RowLister read_boxes(Settings& settings, const std::string& table, const fs::path& path) {
  using enum BoxFormat;
  const fs::path boxes = settings.required_path(table + ".boxes");
  const auto format =
      read_choice<BoxFormat>(settings, table + ".box_format", "detect",
                             {{"detect", detect}, {"voc", voc}, {"coco", coco}, {"yolo", yolo}, {"sun", sun}});
  return read_box_set(settings, table, {path.string(), boxes.string(), std::to_string(static_cast<int>(format))},
                      [=] { return read_box_files(path, boxes, format); });
}

}  // namespace

std::optional<RowLister> read_annotated_rows(Settings& settings, const std::string& table, const fs::path& path,
                                             const std::string& layout) {
  if (layout.empty() && settings.find(table + ".boxes") != nullptr) {
    return read_boxes(settings, table, path);
  }
  return std::nullopt;
}

std::vector<std::string> annotated_layouts() {
  return {};
}

}  // namespace sidelight
