#include "experiment/annotation_settings.hpp"

#include <sidelight/limits.hpp>

#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/annotations/box_files.hpp"
#include "data/annotations/box_rows.hpp"
#include "data/annotations/mask_files.hpp"
#include "data/catalogue/colonoscopy_layouts.hpp"
#include "data/video/video_files.hpp"
#include "data/video/video_rows.hpp"
#include "experiment/encoding_setting.hpp"
#include "experiment/migration.hpp"
#include "manifest/path_setting.hpp"

namespace sidelight {
namespace {

using FrameReader = std::function<AnnotatedFrames()>;

const std::map<std::string, AnnotatedFrames (*)(const fs::path&)> layouts{
    {"polypsset", read_polypsset}, {"real_colon", read_real_colon}, {"sun", read_sun_database}};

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

  const AnnotatedFrames& get(const FrameReader& read) {
    const std::scoped_lock guard(lock_);
    if (!frames_) {
      frames_ = read();
    }
    return *frames_;
  }

 private:
  std::mutex lock_;
  std::optional<AnnotatedFrames> frames_;
};

/// Frames and videos share this key, but only frames can be taken whole.
const KeyHelp take_help{
    "What is cut from annotated frames or videos: the findings, the rest, or whole frames",
    "\"outside\" for the side set; else \"inside\""};

enum class Unannotated { by_source, empty, unknown };

Unannotated read_unannotated(Settings& settings, const std::string& table) {
  using enum Unannotated;
  return settings.choose(table + ".unannotated", by_source,
                         "What a frame or video without annotations is taken to show. `auto` is `unknown`, "
                         "except in a finished YOLO data set",
                         {{"auto", by_source}, {"empty", empty}, {"unknown", unknown}});
}

bool read_unannotated_are_empty(Settings& settings, const std::string& table) {
  return read_unannotated(settings, table) == Unannotated::empty;
}

void read_side_samples(Settings& settings, const std::string& table, BoxRecipe& recipe) {
  const auto is_read = [&](const std::string& key, bool applies, const char* cause, const char* reason) {
    if (!applies && settings.find(key) != nullptr) {
      settings.mark_idle(key, key_in(table, cause), reason);
    }
    return applies;
  };
  const bool is_outside = recipe.take == BoxRecipe::Take::outside;
  if (is_read(table + ".side_samples", is_outside, "take",
              "unless `take` is \"outside\", as for data.side")) {
    recipe.cuts_strips = settings.choose(
        table + ".side_samples", false,
        "What is cut outside the findings: patches like their crops, or the paper's strips and whole frames",
        {{"patches", false}, {"strips", true}});
  }
  if (is_read(table + ".black_level", is_outside && !recipe.cuts_strips, is_outside ? "side_samples" : "take",
              "on a set without side patches")) {
    recipe.black_level =
        settings.get(table + ".black_level", recipe.black_level,
                     "Side patches avoid a frame's border where it is darker than this; 0 for no border",
                     sl::between(0, 255));
  }
}

BoxRecipe read_box_recipe(Settings& settings, const std::string& table) {
  using enum BoxRecipe::Take;
  BoxRecipe recipe;
  recipe.take = settings.choose(table + ".take", table == "data.side" ? outside : inside, take_help,
                                {{"frames", frames}, {"inside", inside}, {"outside", outside}});
  read_side_samples(settings, table, recipe);
  recipe.classes =
      settings.get(table + ".box_classes", sl::Texts(), {"The classes of box that count", "all"}).list();
  // A sliver beside a box shows nothing, but a small box is a sample like any other.
  recipe.min_diagonal = settings.get(
      table + ".min_diagonal", recipe.cuts_strips ? 0.1 : 0.0,
      {"The least diagonal of a crop, as a share of the frame's", "0.1 for the strips beside boxes; else 0"},
      sl::between(0, 1));
  recipe.min_area = settings.get(table + ".min_area", recipe.min_area,
                                 "The least area of a crop, as a share of the frame's", sl::between(0, 1));
  recipe.unannotated_are_empty = read_unannotated_are_empty(settings, table);
  if (recipe.take == frames && (recipe.min_diagonal > 0 || recipe.min_area > 0)) {
    settings.mark_idle(table + (recipe.min_area > 0 ? ".min_area" : ".min_diagonal"), table + ".take",
                       "on whole frames");
  }
  return recipe;
}

/// `identity` tells apart all that `read` depends on.
RowLister read_box_set(Settings& settings, const std::string& table, std::vector<std::string> identity,
                       const FrameReader& read) {
  using enum StatedSize;
  const BoxRecipe recipe = read_box_recipe(settings, table);
  const auto stated_size = settings.choose(
      table + ".stated_size", check, "What to do if an annotation states another size than its image has",
      {{"check", check}, {"ignore", ignore}, {"scale", scale}});
  identity.push_back(std::to_string(static_cast<int>(stated_size)));
  const FrameReader read_and_settle = [=] {
    AnnotatedFrames frames = read();
    frames.settle_sizes(stated_size);
    return frames;
  };
  return [=, shared = SharedFrames::of(identity)] { return box_rows(shared->get(read_and_settle), recipe); };
}

RowLister read_boxes(Settings& settings, const std::string& table, const fs::path& path) {
  using enum BoxFormat;
  const fs::path boxes =
      settings.required_path(table + ".boxes", {"The file or folder of the frames' boxes", "none"});
  const auto format = settings.choose(table + ".box_format", detect, "The format of those",
                                      {{"coco", coco},
                                       {"cvat", cvat},
                                       {"detect", detect},
                                       {"geojson", geojson},
                                       {"labelme", labelme},
                                       {"sun", sun},
                                       {"voc", voc},
                                       {"yolo", yolo}});
  const bool follows_yolo = read_unannotated(settings, table) != Unannotated::unknown;
  return read_box_set(
      settings, table,
      {path.string(), boxes.string(), std::to_string(static_cast<int>(format)), follows_yolo ? "auto" : ""},
      [=] { return read_box_files(path, boxes, format, follows_yolo); });
}

RowLister read_masks(Settings& settings, const std::string& table, const fs::path& path) {
  MaskSource source{
      .frames = path,
      .masks = read_image_path(
          settings, table + ".masks",
          {"The folder or pattern of the frames' masks, whose findings count as boxes", "none"})};
  const sl::Texts rules = settings.get(table + ".mask_classes", sl::Texts(),
                                       {"Names the masks' values or colours, each \"NAME: VALUES\"",
                                        "the values, or for binary masks the folders"});
  for (const std::string& rule : rules.list()) {
    try {
      source.classes.add(rule);
    } catch (const InputError& error) {
      settings.refuse(table + ".mask_classes", fmt::format("cannot be read: {}", error.what()));
    }
  }
  source.above = settings.get_if_given<int64_t>(
      table + ".mask_above", 0, {"Makes `masks` binary: a finding is where the value is above this", "none"},
      {{"min", 0}, {"below", 65535}});
  source.may_stretch = read_stretch_masks(settings, table);
  const BoxRecipe recipe = read_box_recipe(settings, table);
  const auto shared =
      SharedFrames::of({"masks", path.string(), source.masks.string(), join(rules.list(), "\n"),
                        fmt::format("{} {}", source.above.value_or(-1), source.may_stretch)});
  return [=] { return box_rows(shared->get([&] { return read_mask_files(source); }), recipe); };
}

FrameChoice read_frame_choice(Settings& settings, const std::string& table) {
  const double fps =
      settings.get(table + ".fps", FrameChoice().fps, "The frames to take from each second of video",
                   {{"min", 1e-6}, {"max", 1000}});
  const sl::Integers border = settings.get(table + ".border", sl::Integers(4, 0),
                                           "Pixels to cut from each frame: top, bottom, left and right",
                                           {{"min", 0}, {"max", 100'000}, {"length", 4}});
  return {.fps = fps,
          .top = border[0],
          .bottom = border[1],
          .left = border[2],
          .right = border[3],
          .is_as_first_release = release_of(settings.manifest()) == first_release};
}

RowLister read_videos(Settings& settings, const std::string& table, const fs::path& path) {
  VideoSource source{.path = path, .frames = read_frame_choice(settings, table)};
  if (const auto ranges =
          settings.path_if_given(table + ".ranges", {"A table of the findings' times", "none"})) {
    source.ranges = *ranges;
    source.encoding = read_encodings(settings, table).of(source.ranges);
    source.takes_outside = settings.choose(table + ".take", table == "data.side", take_help,
                                           {{"inside", false}, {"outside", true}});
    source.margin =
        settings.get(table + ".margin", source.margin,
                     "Seconds around each finding that are not taken as outside it", sl::between(0, 1e6));
    source.unannotated_are_empty = read_unannotated_are_empty(settings, table);
    source.unit = settings.choose(table + ".time_unit",
                                  source.frames.is_as_first_release ? TimeUnit::seconds : TimeUnit::detect,
                                  "Whether a time such as 1.30 is seconds, or minutes and seconds",
                                  {{"detect", TimeUnit::detect},
                                   {"m.ss", TimeUnit::minutes_and_seconds},
                                   {"seconds", TimeUnit::seconds}});
    const auto column_for = [&](const char* role, const char* help) {
      return settings.get<std::string>(table + ".range_columns." + role, "", {help, "found by its name"});
    };
    source.columns = {column_for("video", "The column of `ranges` that names the video"),
                      column_for("start", "That of a finding's start"), column_for("end", "That of its end"),
                      column_for("label", "That of its class")};
    source.columns.sheet = read_sheet(settings, table, "ranges");
  }
  return [source] { return video_rows(source); };
}

}  // namespace

std::optional<RowLister> read_annotated_rows(Settings& settings, const std::string& table,
                                             const fs::path& path, const std::string& layout) {
  if (layouts.contains(layout)) {
    return read_box_set(settings, table, {layout, path.string()}, [=] { return layouts.at(layout)(path); });
  }
  if (!layout.empty()) {
    return std::nullopt;
  }
  const auto has = [&](const char* name) {
    settings.declare(key_in(table, name));
    return settings.find(key_in(table, name)) != nullptr;
  };
  const bool names_videos = has("fps") || has("ranges") || has("border");
  if (has("boxes") && has("masks")) {
    // Whichever is given later, by `extends` or --set, replaces the other.
    settings.discard_older(table, "masks", {"boxes", "box_format", "stated_size"});
    if (has("boxes")) {
      settings.discard_older(table, "boxes", {"masks", "mask_classes", "mask_above", "stretch_masks"});
    }
    if (has("boxes") && has("masks")) {
      settings.refuse(table + ".masks", "cannot stand beside `boxes`; keep one of the two");
    }
  }
  if (has("masks") || has("boxes")) {
    if (names_videos) {
      settings.refuse(key_in(table, has("masks") ? "masks" : "boxes"),
                      "are for images, so they cannot stand beside `fps`, `border` or `ranges`");
    }
    return (has("masks") ? read_masks : read_boxes)(settings, table, path);
  }
  if (names_videos || holds_videos(path)) {
    return read_videos(settings, table, path);
  }
  return std::nullopt;
}

bool read_stretch_masks(Settings& settings, const std::string& table) {
  return settings.get(table + ".stretch_masks", false,
                      "Stretches a mask of another aspect ratio onto its image");
}

std::vector<std::string> annotated_layouts() {
  return names_in(layouts);
}

}  // namespace sidelight
