#include "experiment/views.hpp"

#include <sidelight/limits.hpp>

#include <algorithm>
#include <span>

#include "experiment/normalisation.hpp"
#include "experiment/view_presets.hpp"

namespace sidelight {
namespace {

class ViewReader {
 public:
  static constexpr const char* shared_table = "views";

  ViewReader(Settings& settings, const std::string& name)
      : settings_(settings), table_(key_in(shared_table, name)) {}

  std::string key(const char* name) const { return key_in(table_, name); }

  template <typename T>
  void read(const char* name, T& value, KeyHelp help, const Attributes& limits) {
    value = settings_.read(key(name), value, {.limits = limits, .shared_table = shared_table, .help = help})
                .template as<T>();
  }

  void read_list(const char* name, std::span<double> list, KeyHelp help, Attributes limits) {
    limits.emplace("length", std::ssize(list));
    Numbers numbers(list.begin(), list.end());
    read(name, numbers, help, limits);
    std::ranges::copy(numbers, list.begin());
  }

  void read_range(const char* name, std::span<double> range, KeyHelp help, double most) {
    read_list(name, range, help, {{"above", 0}, {"max", most}});
    if (range[0] > range[1]) {
      refuse(name, "must be [low, high], with the lower number first");
    }
  }

  void read_stage(const AugmentStage& stage, StageSettings& chosen) {
    read(stage.key, chosen.probability, stage.help, sl::between(0, 1));
    const StageOption& option = stage.option;
    const auto numbers = std::span(chosen.numbers).first(option.length);
    if (option.is_range) {
      read_range(option.key, numbers, option.help, option.most);
    } else if (option.length == 1) {
      read(option.key, numbers[0], option.help, sl::between(0, option.most));
    } else if (option.key != nullptr) {
      read_list(option.key, numbers, option.help, sl::between(0, option.most));
    }
    if (const char* fault = option.find_fault != nullptr ? option.find_fault(chosen.numbers) : nullptr) {
      refuse(option.key, fault);
    }
  }

  /// The view's own key or the shared one, whichever gives the value.
  std::string key_in_use(const std::string& name) const {
    const std::string shared_key = key_in(shared_table, name);
    const ManifestEntry* own = settings_.find(key_in(table_, name));
    const ManifestEntry* shared = settings_.find(shared_key);
    return own != nullptr && (shared == nullptr || own->layer >= shared->layer) ? key_in(table_, name)
                                                                                : shared_key;
  }

  [[noreturn]] void refuse(const char* name, const std::string& reason) const {
    settings_.refuse(key_in_use(name), reason);
  }

 private:
  Settings& settings_;
  std::string table_;
};

ViewSettings read_view(Settings& settings, const std::string& name, const Integers& size, ImageShape source) {
  ViewReader reader(settings, name);
  ViewSettings view{.height = size[0], .width = size[1]};
  std::string crop = "area";
  reader.read("crop", crop,
              "\"area\" is the random resized crop; with \"sides\", each side is scaled by its own draw; "
              "\"none\" keeps the whole image",
              sl::one_of({"area", "sides", "none"}));
  view.crop =
      std::map<std::string, CropMode>{
          {"area", CropMode::area}, {"sides", CropMode::sides}, {"none", CropMode::none}}
          .at(crop);
  reader.read_range("crop_scale", view.crop_scale, "The range of the share of the area, or of each side", 1);
  // Around the image's own shape, so that a view is stretched about as much as in an evaluation.
  for (double& aspect : view.crop_aspect) {
    aspect =
        std::min(aspect * (static_cast<double>(source.width) / static_cast<double>(source.height)), 100.0);
  }
  reader.read_range("crop_aspect", view.crop_aspect,
                    {"The range of width over height, for \"area\"", "[0.75, 1.333] times the images' own"},
                    100);
  reader.read("interpolation", view.interpolation, "Both are antialiased",
              sl::one_of({"bicubic", "bilinear"}));
  for (size_t index = 0; index < augment_stages.size(); ++index) {
    reader.read_stage(augment_stages[index], view.stages[index]);
  }
  reader.read(
      "brightness_reach", view.brightness_reach,
      "Brightness scales measurements from 0, but from no further than this many deviations from their "
      "mean; 0 for no such limit",
      sl::at_least(0));
  return view;
}

/// A smaller view, or one of a component, keeps its proportion to the first instead of taking `views.size`.
Integers read_view_size(Settings& settings, const ViewDeclaration& view, const SourceShapes& sources,
                        const std::vector<View>& earlier) {
  const std::string key = "views." + view.name + ".size";
  const KeyHelp help{
      "Small views and components ignore the shared key, and keep their proportion to the first view",
      "`data.main.size`"};
  const ImageShape image = sources.at("");
  if (view.kind.scale == 1 && view.kind.component.empty()) {
    return read_size(settings, key, image, help, ViewReader::shared_table);
  }
  if (!sources.contains(view.kind.component)) {
    throw InputError("the method's view '{}' shows the component '{}', which Setup::components did not list",
                     view.name, view.kind.component);
  }
  const auto scaled = [&](int64_t source_side, int64_t first_side, int64_t image_side) {
    const double multiples = view.kind.scale * static_cast<double>(source_side * first_side) /
                             static_cast<double>(image_side * view.kind.multiple);
    return std::max<int64_t>(std::llround(multiples), 1) * view.kind.multiple;
  };
  const ImageShape source = sources.at(view.kind.component);
  return read_size(settings, key,
                   {.height = scaled(source.height, earlier[0].height, image.height),
                    .width = scaled(source.width, earlier[0].width, image.width)},
                   help);
}

struct IdleViewKey {
  /// The name of another of the view's keys, or empty.
  std::string cause;
  std::string reason;
};

/// The view's keys that have no effect, by name. A probability of 0 is never among them, since it is obeyed.
std::map<std::string, IdleViewKey> idle_keys_of(const ViewSettings& view, ImageShape source) {
  std::map<std::string, IdleViewKey> idle;
  if (view.crop == CropMode::sides) {
    idle["crop_aspect"] = {"crop", "while `crop` is \"sides\""};
  } else if (view.crop == CropMode::none) {
    idle["crop_aspect"] = idle["crop_scale"] = {"crop", "while `crop` is \"none\""};
  }
  if (source.is_picture()) {
    idle["brightness_reach"] = {"", "on pictures"};
  } else if (ViewSettings(view).stage("jitter").probability == 0) {
    idle["brightness_reach"] = {"jitter", "while `jitter` is 0"};
  }
  for (size_t index = 0; index < augment_stages.size(); ++index) {
    using enum AugmentStage::Images;
    const AugmentStage& stage = augment_stages[index];
    if (view.stages[index].probability == 0) {
      if (stage.option.key != nullptr) {
        idle[stage.option.key] = {stage.key, std::string("while `") + stage.key + "` is 0"};
      }
    } else if (stage.applies_to == rgb_pictures && (!source.is_picture() || source.channels != 3)) {
      idle[stage.key] = {"", "on images that are not RGB pictures"};
    } else if (stage.applies_to == pictures && !source.is_picture()) {
      idle[stage.key] = {"", "on measurements"};
    } else if (stage.applies_to == several_channels && source.channels == 1) {
      idle[stage.key] = {"", "on images of one channel"};
    }
  }
  return idle;
}

/// A shared key is idle only if it is so in every view that is made.
void mark_idle_view_keys(Settings& settings, const std::vector<ViewDeclaration>& declared,
                         const std::vector<View>& views, const SourceShapes& sources) {
  std::map<std::string, size_t> idle_views;
  size_t next = 0;
  for (const ViewDeclaration& declaration : declared) {
    const ViewReader reader(settings, declaration.name);
    if (declaration.kind.count == 0) {
      for (const std::string& key : settings.keys_in(key_in(ViewReader::shared_table, declaration.name))) {
        if (settings.declarations().contains(key)) {
          settings.mark_idle(key, "", "while the method makes no such view");
        }
      }
      continue;
    }
    for (const auto& [name, idle] : idle_keys_of(views[next], sources.at(views[next].component))) {
      const std::string cause = idle.cause.empty() ? "" : reader.key_in_use(idle.cause);
      settings.mark_idle(reader.key(name.c_str()), cause, idle.reason);
      if (idle_views[name] += declaration.kind.count; idle_views[name] == views.size()) {
        settings.mark_idle(key_in(ViewReader::shared_table, name), cause, idle.reason);
      }
    }
    next += declaration.kind.count;
  }
}

}  // namespace

std::vector<View> read_views(Settings& settings, const std::vector<ViewDeclaration>& declared,
                             const SourceShapes& sources, const Component* positive) {
  std::vector<View> views;
  for (const ViewDeclaration& view : declared) {
    const Integers size = read_view_size(settings, view, sources, views);
    const std::string& component =
        positive != nullptr && views.size() == 1 ? positive->name : view.kind.component;
    suggest_view_preset(settings, view, sources.at(component));
    views.insert(views.end(), view.kind.count,
                 {read_view(settings, view.name, size, sources.at(component)), component});
  }
  // `eval` also takes a manifest that trains, and drops the method that its views are for.
  if (settings.find("method") != nullptr) {
    mark_idle_view_keys(settings, declared, views, sources);
  }
  return views;
}

std::string images_input(const std::string& component) {
  return component.empty() ? "engine.images" : key_in("engine.images", component);
}

std::string draws_input(size_t view) {
  return "engine.draws." + std::to_string(view);
}

TensorType images_type(int64_t rows, ImageShape shape) {
  return {shape.samples, {rows, shape.height, shape.width, shape.channels}};
}

TensorType draws_type(int64_t rows) {
  return {DType::f32, {rows, augment_draw_floats}};
}

Tensor trace_view(Tracer& tracer, const TensorType& images, size_t index, const View& view, bool is_clipped) {
  tracer.set_path("the augmentation");
  const Tensor source = tracer.input(images_input(view.component), images);
  const Tensor draws = tracer.input(draws_input(index), draws_type(images.shape[0]));
  const NormalisationTensors normalisation(tracer, images.shape[3], view.component, is_clipped);
  return normalisation.clip(
      tracer.apply("augment", {source, draws, normalisation.mean, normalisation.deviation},
                   {{"size", Integers{view.height, view.width}}, {"interpolation", view.interpolation}})[0]);
}

}  // namespace sidelight
