#include "experiment/data_sets.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/context.hpp"
#include "base/text.hpp"
#include "data/catalogue/named_sets.hpp"
#include "data/rows/pack.hpp"
#include "data/slides/patch_size.hpp"
#include "experiment/pack_origin.hpp"
#include "experiment/set_parts.hpp"
#include "experiment/source_settings.hpp"

namespace sidelight {
namespace {

constexpr ImageShape assumed_shape{224, 224, 3};

}  // namespace

sl::Integers read_size(Settings& settings, const std::string& key, ImageShape fallback, KeyHelp help,
                       const std::string& shared_table) {
  const Settings::Rules rules{.limits = {{"min", 1}, {"max", 8192}, {"length", 2}},
                              .shared_table = shared_table,
                              .allows_square = true,
                              .help = help};
  return settings.read(key, sl::Integers{fallback.height, fallback.width}, rules).as<sl::Integers>();
}

template <typename Action>
auto DataSets::blaming(const std::string& name, const Action& action) const {
  const std::string table = key_in("data", name);
  const ManifestEntry* entry =
      settings_.find(table + (sources_.at(name).dataset.empty() ? ".path" : ".dataset"));
  const std::string& origin = (entry != nullptr ? entry : settings_.find(table))->origin;
  try {
    return action();
  } catch (const MissingData& reason) {
    throw MissingData("{}: {}: {}", origin, table, reason.what());
  } catch (const InputError& reason) {
    const bool inherits = settings_.find(table + ".like") != nullptr;
    throw InputError(
        "{}: {}: {}{}", origin, table, reason.what(),
        inherits ? "\nThis set takes keys through `like`; to drop one, give it an empty value here" : "");
  }
}

DataSets::DataSets(Settings& settings, const std::optional<Integers>& usual_size)
    : settings_(settings), record_(RowRecord::read(settings.manifest().run_folder)) {
  const std::vector<std::string> tables = settings.tables_in("data");
  if (settings.find("data.main") == nullptr) {
    settings.refuse_near_miss("data.main");
    settings.refuse("data.main", "is required; add a [data.main] table with `path` or `dataset`");
  }
  for (const std::string& name : tables) {
    const std::string table = key_in("data", name);
    sources_[name] = read_source(settings, table);
    draw_keys_[name] = sources_[name].dataset.empty() ? keys_of_draw(settings, name) : "";
    if (record_.draws.contains(name) && record_.draws.at(name).keys == draw_keys_[name]) {
      repeat_draw(settings, name, record_.draws.at(name), sources_[name]);
    }
    read_channel_names(settings, table, sources_[name]);
    read_checks_source(settings, table, sources_[name].path);
    sources_[name].samples = read_sample_rules(settings, table);
    unreadable_shares_[name] =
        settings.get(table + ".unreadable", usual_unreadable_share,
                     "The share of the images that may be skipped because they cannot be read",
                     {{"min", 0}, {"below", 1}});
  }
  keep_sets_apart(settings, sources_);
  read_main_format(usual_size);
  if (!shape().is_picture() && sources_.at("main").samples.white) {
    settings.mark_idle("data.main.white", "data.main.samples", "unless `samples` is \"u8\"");
  }
  const SampleRules main_rules = sources_.at("main").samples;
  const Framing framing =
      settings.choose("data.main.resize", Framing::stretch,
                      "How every set's images come to `size`: \"pad\" and \"crop\" keep their aspect ratio, "
                      "about their middle",
                      {{"stretch", Framing::stretch}, {"pad", Framing::pad}, {"crop", Framing::crop}});
  for (auto& [name, source] : sources_) {
    source.framing = framing;
    source.samples.main_white = main_rules.white;
    source.samples.alpha_is_band =
        source.samples.alpha_is_band ? source.samples.alpha_is_band : main_rules.alpha_is_band;
    const ChannelChoice own = name == "main"
                                  ? format_.choice
                                  : read_channel_choice(settings, "data." + name + ".channels", /*help=*/{});
    source.channels = name == "main" || !own.is_empty() ? own : inherited_choice();
    // So that a look at its files finds the bands that will be read.
    source.samples.wanted = shape();
    source.samples.picks_channels = !source.channels.is_empty();
  }
  if (has("side")) {
    side_ratio_ =
        settings.get("data.side.ratio", 0.125, "The side rows' share of each batch; 0 turns them off",
                     {{"min", 0}, {"below", 1}});
  }
}

std::optional<NaturalFormat> DataSets::look_at_files(const std::string& name) const {
  return look_at(name, /*is_apart=*/false);
}

std::optional<NaturalFormat> DataSets::look_at(const std::string& name, bool is_apart) const {
  DataSource source = sources_.at(name);
  source.samples.wanted = is_apart ? std::nullopt : source.samples.wanted;
  if (!source.dataset.empty()) {
    const ImageShape shape = named_set_shape(source.dataset);
    return NaturalFormat{.shape = shape, .file_channels = shape.channels, .large_file = shape};
  }
  try {
    return blaming(name, [&] { return natural_format(source); });
  } catch (const MissingData&) {
    return std::nullopt;
  }
}

/// A run's own manifest says all there is to know, so what has since become of the files does not matter.
bool DataSets::is_written_out(const std::string& name) const {
  const ManifestEntry* format = settings_.find("format");
  const std::string table = key_in("data", name);
  return format != nullptr && settings_.find(table + ".samples") != nullptr &&
         std::ranges::none_of(settings_.keys_in(table), [&](const std::string& key) {
           return settings_.find(key)->layer > format->layer;
         });
}

void DataSets::read_main_format(const std::optional<Integers>& usual_size) {
  const std::optional<NaturalFormat> files = is_written_out("main") ? std::nullopt : look_at_files("main");
  is_size_assumed_ = !files && !usual_size && settings_.find("data.main.size") == nullptr;
  const ImageShape natural = files ? files->shape : assumed_shape;
  const Integers size = read_size(settings_, "data.main.size",
                                  usual_size ? ImageShape{(*usual_size)[0], (*usual_size)[1]} : natural,
                                  {"What images are resized to. Every set follows the main set",
                                   "the files' own, or a square of up to 224"});
  format_ = read_pixel_format(settings_, "data.main", files.value_or(NaturalFormat{assumed_shape}));
  format_.shape.height = size[0];
  format_.shape.width = size[1];

  for (const auto& [name, source] : sources_) {
    const std::string key = "data." + name + ".size";
    if (settings_.find(key) != nullptr && read_size(settings_, key, shape(), /*help=*/{}) != size) {
      settings_.refuse(
          key, "differs from data.main.size, " + format_value(size) + ", which all sets follow; remove it");
    }
  }
}

PixelFormat DataSets::read_own_format(const std::string& name, int64_t picture_channels) const {
  NaturalFormat files = (is_written_out(name) ? std::nullopt : look_at(name, /*is_apart=*/true))
                            .value_or(NaturalFormat{assumed_shape});
  files.shape = {shape().height, shape().width,
                 files.shape.is_picture() ? picture_channels : files.shape.channels, files.shape.samples};
  return read_pixel_format(settings_, key_in("data", name), files);
}

ChannelChoice DataSets::inherited_choice() const {
  ChannelChoice choice = format_.choice;
  choice.trusts_order = true;
  return choice;
}

bool DataSets::is_nearly_black(const std::string& name) const {
  constexpr int64_t most_images = 16;
  // What 14 bits come to.
  constexpr uint8_t dim = 64;
  const std::shared_ptr<const ImageSet> set = open(name);
  const int64_t count = std::min(most_images, set->size());
  std::vector<uint8_t> pixels(shape().bytes());
  for (int64_t index = 0; index < count; ++index) {
    if (unreadable(name).try_read(index * set->size() / count, pixels) && std::ranges::max(pixels) > dim) {
      return false;
    }
  }
  return true;
}

void DataSets::need_one_scale(const std::string& name, const NaturalFormat& files) const {
  const std::string key = "data." + name + ".mixed_depths";
  // A run must go on reading its own sets.
  const SampleRules& rules = sources_.at(name).samples;
  if (rules.mixes_depths || settings_.is_from_run("data." + name + ".path") ||
      settings_.manifest().resumes_earlier_release) {
    return;
  }
  const char* advice = "convert the files to one depth, or set it to true to read them like that";
  if (!shape().is_picture() && (files.has_stray_pictures || files.shape.is_picture()) &&
      !(name == "main" && files.shape.is_picture())) {
    settings_.refuse(
        key, fmt::format("is false, but the set has 8-bit pictures, such as {}, whose values from 0 to 255 "
                         "would stand beside "
                         "measurements of another scale{}; {}",
                         files.picture.string(),
                         files.deep_file.empty() ? "" : ", such as " + files.deep_file.string(), advice));
  }
  if (shape().is_picture() && files.shape.samples == DType::u16 && !files.deep_file.empty() && !rules.white &&
      rules.main_white <= 255 && is_nearly_black(name)) {
    settings_.refuse(
        key, fmt::format("is false, but the set's files, such as {}, use few of their 16 bits, and would be "
                         "nearly black as 8-bit "
                         "pictures; say which value is white, as with data.{}.white = 4095 for 12 bits, {}",
                         files.deep_file.string(), name, advice));
  }
}

std::vector<std::string> DataSets::check(const std::string& name) const {
  const DataSource& source = sources_.at(name);
  const std::optional<NaturalFormat> files = look_at_files(name);
  if (!files) {
    return {};
  }
  const std::string table = key_in("data", name);
  if (!files->alpha_note.empty()) {
    remark("{}: {}", table, files->alpha_note);
  }
  std::vector<std::string> warnings;
  if (source.dataset.empty()) {
    warnings = source.rows()->warnings;
    for (const std::string& note : source.rows()->notes) {
      remark("{}: {}", table, note);
    }
    const double own = source.rows()->patch_micrometres;
    const DataSource& main = sources_.at("main");
    const double usual =
        own > 0 && main.dataset.empty() && look_at_files("main") ? main.rows()->patch_micrometres : 0;
    if (usual > 0 && std::max(own / usual, usual / own) > most_scale_ratio) {
      warnings.push_back(fmt::format(
          "its patches are {0:.4g} micrometres wide and those of data.main {1:.4g}, so they differ in "
          "magnification; give it `patch_um = {1:.4g}`",
          own, usual));
    }
  }
  if (settings_.find(table + ".channel_names") != nullptr &&
      std::ssize(source.rows()->channel_names) != files->file_channels) {
    settings_.refuse(
        table + ".channel_names",
        fmt::format("must name each of the files' {} channels, in their order", files->file_channels));
  }
  const bool is_packed = is_pack(source.path);
  if (const auto doubt = is_packed ? check_pack_origin(settings_, table, source.path) : std::nullopt) {
    warnings.push_back(*doubt);
  }
  if (source.channels.trusts_order && !source.channels.indices.empty() && !is_packed) {
    if (const auto main = look_at_files("main"); main && main->file_channels != files->file_channels) {
      settings_.refuse(
          table, fmt::format("has {} channels and data.main has {}, so the indices in data.main.channels "
                             "would mean other channels here; give it `channels` of its own",
                             files->file_channels, main->file_channels));
    }
  }
  if (source.channels.trusts_order && std::ssize(source.channels.names) == files->file_channels &&
      files->channel_names.empty() && !source.channels.names[0].starts_with('#')) {
    warnings.push_back(
        fmt::format("its channels have no names, so they are taken to be {}, in that order; give it "
                    "`channel_names` if they are not",
                    join(source.channels.names)));
  }
  need_one_scale(name, *files);
  for (std::string& warning : warnings) {
    warning.insert(0, table + ": ");
  }
  return warnings;
}

std::vector<std::string> DataSets::names() const {
  return names_in(sources_);
}

std::shared_ptr<const ImageSet> DataSets::open(const std::string& name) const {
  std::shared_ptr<const ImageSet>& set = opened_[name];
  if (set == nullptr) {
    set = open_at(name, shape());
  }
  return set;
}

std::shared_ptr<const ImageSet> DataSets::open_at(const std::string& name, ImageShape size) const {
  const ImageShape wanted{size.height, size.width, shape().channels, shape().samples};
  return blaming(name, [&] { return open_image_set(sources_.at(name), wanted); });
}

std::shared_ptr<const ImageSet> DataSets::open_if_present(const std::string& name) const {
  try {
    return open(name);
  } catch (const MissingData&) {
    return nullptr;
  }
}

bool DataSets::keep_in_memory(const std::string& name, size_t most_bytes, int threads) const {
  if (!in_memory_.contains(name)) {
    const std::shared_ptr<const ImageSet> stored = open(name);
    opened_[name] = sidelight::keep_in_memory(stored, most_bytes, threads);
    if (opened_[name] != stored) {
      in_memory_.insert(name);
    }
  }
  return in_memory_.contains(name);
}

const std::vector<uint64_t>& DataSets::pixel_hashes(const std::string& name, int threads) const {
  if (!pixel_hashes_.contains(name)) {
    pixel_hashes_[name] = hash_pixels(unreadable(name), threads);
  }
  return pixel_hashes_.at(name);
}

RowRecord DataSets::updated_record(const std::set<std::string>& trained_sets) const {
  RowRecord record = record_;
  for (const auto& [name, set] : opened_) {
    if (set == nullptr) {
      continue;
    }
    if (trained_sets.contains(name)) {
      // Pixels that have not been read yet are compared when the run is scored.
      const auto hashes = pixel_hashes_.find(name);
      record.trained[name] = hashes != pixel_hashes_.end() ? marks_of(*set, hashes->second) : marks_of(*set);
    }
    const std::string& keys = draw_keys_.at(name);
    if (!keys.empty() && record.draws[name].keys != keys) {
      record.draws[name] = {keys, hash_row_names(sources_.at(name).rows()->table)};
      std::ranges::sort(record.draws[name].hashes);
    }
  }
  return record;
}

UnreadableImages DataSets::unreadable_at(const std::string& name, ImageShape size) const {
  const std::string table = key_in("data", name);
  return {open_at(name, size), unreadable_shares_.at(name), table, table + ".unreadable"};
}

UnreadableImages& DataSets::unreadable(const std::string& name) const {
  const std::string table = key_in("data", name);
  return unreadable_.try_emplace(name, open(name), unreadable_shares_.at(name), table, table + ".unreadable")
      .first->second;
}

}  // namespace sidelight
