#include "experiment/pixel_settings.hpp"

#include <fmt/format.h>

#include <sidelight/limits.hpp>

#include "experiment/migration.hpp"
#include "formats/bitmap.hpp"

namespace sidelight {
namespace {

template <typename List>
void need_each_once(const Settings& settings, const std::string& key, const List& list) {
  if (list.empty() || std::ssize(list) > most_image_channels ||
      std::set(list.begin(), list.end()).size() < list.size()) {
    settings.refuse(
        key, fmt::format("must list from 1 to {} channels, and each channel once", most_image_channels));
  }
}

/// The files' names for the chosen channels, if they have any.
ChannelNames names_in_use(const Settings& settings, const std::string& key, const ChannelChoice& choice,
                          const NaturalFormat& files) {
  if (files.file_channels == 0) {
    return choice.names;
  }
  if (choice.is_empty()) {
    return files.channel_names;
  }
  try {
    ChannelNames names;
    for (const int64_t index : choose_channels(choice, files.file_channels, files.channel_names)) {
      if (!files.channel_names.empty()) {
        names.push_back(files.channel_names[index]);
      }
    }
    return names;
  } catch (const InputError& reason) {
    settings.refuse(key, fmt::format("cannot be used: the set {}", reason.what()));
  }
}

}  // namespace

void read_channel_names(Settings& settings, const std::string& table, DataSource& source) {
  const std::string key = table + ".channel_names";
  if (source.path.empty()) {
    return;
  }
  const std::optional<sl::Texts> given = settings.get_if_given(
      key, sl::Texts(), {"Names for the files' channels, in their order", "the files' own"});
  if (!given) {
    return;
  }
  const ChannelNames names = given->list();
  need_each_once(settings, key, names);
  source.list_rows = [list = source.list_rows, names] {
    Rows rows = list();
    rows.channel_names = names;
    return rows;
  };
}

SampleRules read_sample_rules(Settings& settings, const std::string& table) {
  SampleRules rules{.table = table, .follows_tags = release_of(settings.manifest()) != first_release};
  rules.mixes_depths =
      settings
          .get_if_given(table + ".mixed_depths", false,
                        "Allows 8-bit pictures among measurements, and dark 16-bit files among pictures")
          .value_or(false);
  const std::optional<std::string> alpha =
      settings.get_if_given<std::string>(table + ".alpha", "drop",
                                         {"Whether a TIFF file's last band is read if it is marked as alpha",
                                          "as on the main set, or by its values"},
                                         {{"choices", "band\ndrop\n"}});
  rules.alpha_is_band = alpha ? std::optional(*alpha == "band") : std::nullopt;
  rules.white = settings.get_if_given(
      table + ".white", 65535.0,
      {"The value that is white in 16-bit or float files that are read as pictures, such as 4095",
       "as on the main set, or what the files state"},
      sl::above(0));
  return rules;
}

ChannelChoice read_channel_choice(Settings& settings, const std::string& key, KeyHelp help) {
  const ManifestEntry* entry = settings.find(key);
  const int32_t kind = entry != nullptr && entry->value ? entry->value->kind() : SL_INTEGER;
  ChannelChoice choice;
  if (kind == SL_TEXTS || kind == SL_TEXT) {
    choice.names = settings.get(key, sl::Texts(), help).list();
    need_each_once(settings, key, choice.names);
  } else if (kind != SL_INTEGER) {
    choice.indices = settings.get(key, Integers(), help, sl::between(0, most_image_channels - 1));
    need_each_once(settings, key, choice.indices);
  }
  return choice;
}

PixelFormat read_pixel_format(Settings& settings, const std::string& table, const NaturalFormat& files) {
  const std::string key = table + ".channels";
  const KeyHelp help{"1 or 3 for pictures; or the channels to read, by index or by name", "the files' own"};
  PixelFormat format{.shape = files.shape, .choice = read_channel_choice(settings, key, help)};
  ImageShape& shape = format.shape;
  const bool is_known = files.file_channels > 0;
  if (!format.choice.is_empty()) {
    shape.channels = std::ssize(format.choice.indices) + std::ssize(format.choice.names);
  } else if (settings.find(key) != nullptr) {
    shape.channels = settings.get(key, shape.channels, help, sl::between(1, most_image_channels));
  }

  // Now, so that it has one place in the written-out manifest, whether or not it is given.
  settings.record(key, shape.channels);

  // Two channels chosen from a picture are read as measurements, since a picture has one or three.
  const bool widens = shape.samples == DType::u8 && !shape.is_picture() && !format.choice.is_empty();
  shape.samples = settings.choose(
      table + ".samples", widens ? DType::u16 : shape.samples,
      {"The type that pixels are read as. Only \"u8\" with 1 or 3 channels is a picture", "the files' own"},
      {{"u8", DType::u8}, {"u16", DType::u16}, {"f32", DType::f32}});
  if (shape.samples == DType::u8 && !shape.is_picture()) {
    settings.refuse(
        key,
        "must be 1 (grey) or 3 (RGB) for pictures; for measurements set `samples` to \"u16\" or \"f32\"");
  }
  if (!shape.is_picture() && is_known && format.choice.is_empty()) {
    if (settings.find(key) != nullptr && shape.channels != files.file_channels) {
      settings.refuse(
          key, fmt::format("is {}, but the files have {} channels; remove it, or list the ones to use by "
                           "index or name",
                           shape.channels, files.file_channels));
    }
    shape.channels = files.file_channels;
  }

  format.channel_names = names_in_use(settings, key, format.choice, files);
  if (std::ssize(format.channel_names) != shape.channels) {
    format.channel_names.clear();
  }
  settings.declare(key);
  if (!format.channel_names.empty()) {
    format.choice = {.names = format.channel_names};
    const sl::Texts names(format.channel_names);
    if (!is_writable_text(names.joined())) {
      settings.refuse(table, "has channel names that are not UTF-8 text; give it `channel_names`");
    }
    settings.record(key, names);
  } else {
    settings.record(key, format.choice.indices.empty() ? sl::Value(shape.channels) : format.choice.indices);
  }
  return format;
}

std::string describe_shape(ImageShape shape) {
  return fmt::format("{}x{}, {} channels{}", shape.height, shape.width, shape.channels,
                     shape.is_picture() ? "" : fmt::format(" of {}", name_of(shape.samples)));
}

}  // namespace sidelight
