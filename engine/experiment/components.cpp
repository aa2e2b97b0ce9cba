#include "experiment/components.hpp"

#include <fmt/format.h>

#include <sidelight/limits.hpp>

#include <algorithm>
#include <numeric>

#include "base/context.hpp"
#include "base/parallel.hpp"
#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/sets/pairing.hpp"
#include "experiment/annotation_settings.hpp"

namespace sidelight {
namespace {

constexpr size_t most_partner_bytes = size_t{2} << 30;

/// Such as "components.nuclei.side_mask", for the kind "mask" and the role "side".
std::string partner_key(const std::string& table, const std::string& kind, const std::string& role) {
  return key_in(table, role == "main" ? kind : role + "_" + kind);
}

/// Puts the key and its place in front of the action's errors.
template <typename Action>
auto blaming(const Settings& settings, const std::string& key, const Action& action) {
  const ManifestEntry* entry = settings.find(key);
  const std::string place = fmt::format("{}: {}", entry ? entry->origin : "the method's defaults", key);
  try {
    return action();
  } catch (const MissingData& reason) {
    throw MissingData("{}: {}", place, reason.what());
  } catch (const InputError& reason) {
    throw InputError("{}: {}", place, reason.what());
  }
}

std::vector<std::string> table_names(Settings& settings) {
  std::vector<std::string> written = settings.tables_in("components");
  const std::vector<std::string> suggested = settings.suggested_tables_in("components");
  if (written.empty()) {
    return suggested.empty() ? std::vector<std::string>{"whole"} : suggested;
  }
  for (const std::string& name : suggested) {
    settings.drop_suggestions(key_in("components", name));
  }
  return written;
}

class ComponentReader {
 public:
  ComponentReader(Settings& settings, const DataSets& data) : settings_(settings), data_(data) {}

  /// One component, or one for each channel.
  std::vector<Component> read(const std::string& name) {
    Component component{.name = name, .table = key_in("components", name)};
    component.paired_sets = read_partner_sets(
        component.table, "images", {"The set of images paired with the main set's", "the image itself"},
        {"The set of images paired with the side set's", "none"});
    component.source = read_source_format(component);
    read_mask(component);
    component.region = read_region(component.table + ".region");
    component.channels = read_channels(component.table + ".channels", component.source);
    component.shape = {component.region.height, component.region.width, std::ssize(component.channels),
                       component.source.shape.samples};
    component.neighbours = settings_
                               .get_if_given<int64_t>(component.table + ".neighbours", 0,
                                                      {"Shows another image of the same group, at most this "
                                                       "many places away, drawn anew at each step",
                                                       "the image itself"},
                                                      sl::between(0, 1e9))
                               .value_or(0);
    const bool each_channel = settings_.get(component.table + ".each_channel", false,
                                            "Makes a component of each of those channels");
    settings_.refuse_unknown_keys_in(component.table);
    return each_channel ? split_by_channel(component) : std::vector{component};
  }

 private:
  static std::vector<Component> split_by_channel(const Component& component) {
    std::vector<Component> parts;
    for (const int64_t channel : component.channels) {
      Component& part = parts.emplace_back(component);
      part.name = fmt::format("{}_{}", component.name, channel);
      part.channels = {channel};
      part.shape.channels = 1;
    }
    return parts;
  }

  /// Empty for none.
  std::string read_set_name(const std::string& key, KeyHelp help) {
    auto name = settings_.get<std::string>(key, "", help);
    if (!name.empty() && !data_.has(name)) {
      settings_.refuse(key, fmt::format("is '{0}', but there is no [data.{0}]; {1}", name,
                                        suggest_name(name, data_.names())));
    }
    return name;
  }

  void check_can_pair(const std::string& key, const std::string& role, const std::string& set) const {
    const DataSource& own = data_.source(role);
    const DataSource& other = data_.source(set);
    if (own.dataset.empty() != other.dataset.empty()) {
      settings_.refuse(key,
                       fmt::format("cannot pair data.{} with data.{}: folders pair by file name and named "
                                   "sets by position, so give both a `path` or both a `dataset`",
                                   set, role));
    }
    if (own.split != other.split) {
      settings_.refuse(key, fmt::format("cannot pair data.{} with data.{}, which is of another split; set "
                                        "data.{}.split = \"{}\"",
                                        set, role, set, own.split));
    }
  }

  /// `kind` is "images" or "mask".
  std::map<std::string, std::string> read_partner_sets(const std::string& table, const std::string& kind,
                                                       KeyHelp main_help, KeyHelp side_help) {
    const std::string main_key = partner_key(table, kind, "main");
    const std::string side_key = partner_key(table, kind, "side");
    const std::string main_set = read_set_name(main_key, main_help);
    if (main_set.empty()) {
      mark_idle_without(kind, side_key);
      return {};
    }
    check_can_pair(main_key, "main", main_set);
    // Read even without side rows, so that a run can turn them off with data.side.ratio alone.
    const std::string side_set = read_set_name(side_key, side_help);
    if (!data_.has("side")) {
      settings_.mark_idle(side_key, "", "without [data.side]");
    }
    if (data_.side_ratio() == 0) {
      return {{"main", main_set}};
    }
    if (side_set.empty()) {
      settings_.refuse(side_key, fmt::format("is required, because batches have side rows; name the [data.*] "
                                             "set that is to data.side what data.{} is to data.main",
                                             main_set));
    }
    check_can_pair(side_key, "side", side_set);
    return {{"main", main_set}, {"side", side_set}};
  }

  /// For a key that needs `needed` beside it, which is absent or empty.
  void mark_idle_without(const std::string& needed, const std::string& key) {
    settings_.mark_idle(key, key_in(table_of(key), needed), fmt::format("without `{}`", needed));
  }

  const PixelFormat& read_set_format(const std::string& set, int64_t picture_channels) {
    // The written-out manifest holds one format for a set, however many components read it.
    if (!set_formats_.contains(set)) {
      set_formats_[set] = data_.read_own_format(set, picture_channels);
    }
    return set_formats_[set];
  }

  PixelFormat read_source_format(const Component& component) {
    if (component.paired_sets.empty()) {
      return {data_.shape(), data_.channel_names()};
    }
    const std::string& main_set = component.paired_sets.at("main");
    const PixelFormat& format =
        read_set_format(main_set, data_.shape().is_picture() ? data_.shape().channels : 3);
    const std::string side_key = partner_key(component.table, "images", "side");
    const std::string side_set = read_set_name(side_key, /*help=*/{});
    if (!side_set.empty() &&
        read_set_format(side_set, format.shape.channels).shape.channels != format.shape.channels) {
      settings_.refuse(side_key, fmt::format("needs data.{}.channels to equal data.{}.channels, which is {}",
                                             side_set, main_set, format.shape.channels));
    }
    return format;
  }

  void read_mask(Component& component) {
    const std::string invert_key = component.table + ".invert";
    const std::string threshold_key = component.table + ".mask_above";
    component.mask_sets =
        read_partner_sets(component.table, "mask", {"The set of the main set's masks", "none"},
                          {"The set of the side set's masks", "none"});
    if (component.mask_sets.empty()) {
      mark_idle_without("mask", invert_key);
      mark_idle_without("mask", threshold_key);
      mark_idle_without("mask", component.table + ".mask_alpha");
      mark_idle_without("mask", component.table + ".stretch_masks");
      return;
    }
    component.invert = settings_.get(invert_key, false, "Keeps what is outside the mask");
    component.mask_above = settings_.get<int64_t>(
        threshold_key, 0, "A mask is inside where its value is above this", {{"min", 0}, {"below", 65535}});
    component.reads_mask_alpha = settings_.get(component.table + ".mask_alpha", true,
                                               "Reads a mask that is held in its file's alpha channel");
    component.may_stretch_masks = read_stretch_masks(settings_, component.table);
  }

  Region read_region(const std::string& key) {
    const ImageShape whole = data_.shape();
    const auto numbers = settings_.get(key, sl::Integers{0, 0, whole.height, whole.width},
                                       {"[top, left, height, width] of the part to keep", "the whole image"},
                                       {{"min", 0}, {"max", 8192}, {"length", 4}});
    const Region region{numbers[0], numbers[1], numbers[2], numbers[3]};
    const bool is_inside =
        region.top + region.height <= whole.height && region.left + region.width <= whole.width;
    if (region.height == 0 || region.width == 0 || (!is_inside && !data_.is_size_assumed())) {
      settings_.refuse(key, fmt::format("is {}; give [top, left, height, width] of at least one pixel inside "
                                        "data.main.size, which is [{}, {}]",
                                        format_value(numbers), whole.height, whole.width));
    }
    return region;
  }

  Integers read_channel_names(const std::string& key, KeyHelp help, const PixelFormat& source) {
    const ChannelChoice choice = read_channel_choice(settings_, key, help);
    if (source.channel_names.empty() && data_.open_if_present("main") == nullptr &&
        std::ssize(choice.names) <= source.shape.channels) {
      // Absent files do not tell their names, and a plan needs only the count.
      Integers first(choice.names.size());
      std::iota(first.begin(), first.end(), 0);
      return first;
    }
    try {
      return choose_channels(choice, source.shape.channels, source.channel_names);
    } catch (const InputError& reason) {
      settings_.refuse(key, fmt::format("cannot be used: the run's image {}", reason.what()));
    }
  }

  sl::Integers read_channels(const std::string& key, const PixelFormat& source) {
    const KeyHelp help{"The channels to keep, by index or by name", "all", limits_vary};
    if (const ManifestEntry* entry = settings_.find(key);
        entry && entry->value && entry->value->kind() == SL_TEXTS) {
      return read_channel_names(key, help, source);
    }
    const int64_t available = source.shape.channels;
    sl::Integers all(available);
    std::iota(all.begin(), all.end(), 0);
    auto channels = settings_.get(key, all, help, sl::between(0, static_cast<double>(available - 1)));
    if (std::set(channels.begin(), channels.end()).size() < channels.size()) {
      settings_.refuse(key, fmt::format("is {}; list each channel once", format_value(channels)));
    }
    return channels;
  }

  Settings& settings_;
  const DataSets& data_;
  std::map<std::string, PixelFormat> set_formats_;
};

}  // namespace

Components::Components(Settings& settings, const DataSets& data) : settings_(settings), data_(data) {
  ComponentReader reader(settings, data);
  for (const std::string& name : table_names(settings)) {
    std::ranges::move(reader.read(name), std::back_inserter(list_));
  }
  std::ranges::stable_sort(list_, {}, &Component::name);
  if (const auto first = std::ranges::adjacent_find(list_, {}, &Component::name); first != list_.end()) {
    settings.refuse(std::next(first)->table,
                    fmt::format("has the name that {}.each_channel gives to a channel; rename one of the two",
                                first->table));
  }
}

std::shared_ptr<const ImageSet> Components::open(const Component& component, const std::string& role,
                                                 std::shared_ptr<const ImageSet> images) const {
  std::shared_ptr<const ImageSet> masks;
  if (!component.mask_sets.empty()) {
    masks = load({role, component.mask_sets.at(role), component.mask_above, component.reads_mask_alpha},
                 component, *images);
  }
  if (!component.paired_sets.empty()) {
    images = load({role, component.paired_sets.at(role)}, component, *images);
  }
  if (masks != nullptr) {
    images = mask_images(std::move(images), std::move(masks), component.invert);
  }
  const Region region = region_in(images->shape(), component);
  return crop_images(std::move(images), region, component.channels);
}

Region Components::region_in(ImageShape whole, const Component& component) const {
  const ImageShape size = data_.shape();
  const Region own = component.region;
  const int64_t top = own.top * whole.height / size.height;
  const int64_t left = own.left * whole.width / size.width;
  return {top, left, (own.top + own.height) * whole.height / size.height - top,
          (own.left + own.width) * whole.width / size.width - left};
}

void Components::need_positive(int64_t views) const {
  if (views < 2) {
    settings_.refuse("components",
                     "is given, but the method embeds no components and has only one view; remove it, or "
                     "change method.plugin");
  }
  if (list_.size() > 1) {
    settings_.refuse("components",
                     fmt::format("has {}, but the method embeds no components, and can take only one, as its "
                                 "second view; remove the others, or change method.plugin",
                                 list_.size()));
  }
  const Component& positive = list_.front();
  const ImageShape shape = data_.shape();
  if (positive.shape.channels != shape.channels || positive.shape.is_picture() != shape.is_picture()) {
    settings_.refuse(
        positive.table,
        fmt::format("is {}, and the images are {}, but the method embeds no components, and gives both to "
                    "one encoder; make their channels alike, or change method.plugin",
                    describe_shape(positive.shape), describe_shape(shape)));
  }
  if (positive.paired_sets.empty() && positive.mask_sets.empty() && positive.neighbours == 0 &&
      positive.shape == shape && std::ranges::is_sorted(positive.channels)) {
    settings_.refuse(positive.table,
                     "is the image itself, and the method embeds no components; give it `images` or "
                     "`neighbours` for the second view to show, or remove it");
  }
}

GroupNeighbours Components::neighbours(const Component& component, const std::string& role,
                                       const ImageSet& images) const {
  // A folder lists 10.png before 2.png. A table's own order stands.
  GroupNeighbours found(images, component.neighbours,
                        /*sorts_by_name=*/is_folder_or_pattern(data_.source(role).path));
  if (role == "main" && found.are_all_alone()) {
    settings_.refuse(component.table + ".neighbours",
                     "needs images that share a group, such as a video or a place, and data.main has none; "
                     "name the groups with data.main.columns.group");
  }
  return found;
}

std::shared_ptr<const ImageSet> Components::pair(const Partners& partners, const Component& component,
                                                 const ImageSet& images) const {
  DataSource source = data_.source(partners.set);
  source.mask_above = partners.mask_above;
  source.reads_mask_alpha = partners.reads_mask_alpha;
  // Unless it picks its own, a side set's partners have the channels of the main set's.
  if (partners.mask_above || source.channels.is_empty() || source.channels.trusts_order) {
    source.channels = partners.mask_above ? ChannelChoice() : component.source.choice;
  }
  ImageShape shape = partners.mask_above ? ImageShape{.channels = 1} : component.source.shape;
  shape.height = images.shape().height;
  shape.width = images.shape().width;
  return blaming(settings_,
                 partner_key(component.table, partners.mask_above ? "mask" : "images", partners.role),
                 [&] { return open_partners(images, data_.source(partners.role), source, shape); });
}

std::shared_ptr<const ImageSet> Components::load(const Partners& partners, const Component& component,
                                                 const ImageSet& images) const {
  const std::pair key(partners, images.shape().width);
  if (const auto found = loaded_.find(key); found != loaded_.end()) {
    return found->second;
  }
  const auto stored = pair(partners, component, images);
  return loaded_[key] = blaming(
             settings_, partner_key(component.table, partners.mask_above ? "mask" : "images", partners.role),
             [&] {
               const auto set = keep_in_memory(stored, most_partner_bytes, current_context().threads);
               if (set != stored) {
                 check_readable(*set, 1);
               }
               return set;
             });
}

void Components::check_pairing() const {
  for (const Component& component : list_) {
    try {
      for (const auto& [role, set] : component.mask_sets) {
        const std::shared_ptr<const ImageSet> images = data_.open(role);
        const auto masks = pair({role, set, component.mask_above}, component, *images);
        if (!component.may_stretch_masks) {
          blaming(settings_, partner_key(component.table, "mask", role),
                  [&] { check_mask_shapes(*images, *masks); });
        }
      }
      for (const auto& [role, set] : component.paired_sets) {
        pair({role, set}, component, *data_.open(role));
      }
      if (component.neighbours > 0) {
        neighbours(component, "main", *data_.open("main"));
      }
    } catch (const MissingData&) {
      // Whoever needs the data says that they are absent.
      continue;
    }
  }
}

std::set<std::string> Components::used_sets() const {
  std::set<std::string> names;
  for (const Component& component : list_) {
    for (const auto& sets : {component.paired_sets, component.mask_sets}) {
      for (const auto& [role, name] : sets) {
        names.insert(name);
      }
    }
  }
  return names;
}

}  // namespace sidelight
