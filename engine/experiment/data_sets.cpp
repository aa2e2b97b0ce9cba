#include "experiment/data_sets.hpp"

#include "base/text.hpp"
#include "data/named_sets.hpp"
#include "experiment/source_settings.hpp"

namespace sidelight {
namespace {

constexpr ImageShape assumed_shape{224, 224, 3};

}  // namespace

sl::Integers read_size(Settings& settings, const std::string& key, ImageShape fallback,
                       const std::string& shared_table) {
  const Settings::Rules rules{.limits = {{"min", 1}, {"max", 8192}, {"length", 2}},
                              .shared_table = shared_table,
                              .allows_square = true};
  return settings.read(key, sl::Integers{fallback.height, fallback.width}, rules).as<sl::Integers>();
}

DataSets::DataSets(Settings& settings) : settings_(settings) {
  const std::vector<std::string> tables = settings.tables_in("data");
  if (settings.find("data.main") == nullptr) {
    settings.refuse_near_miss("data.main");
    settings.refuse("data.main", "is required; add a [data.main] table with `path` or `dataset`");
  }
  for (const std::string& name : tables) {
    sources_[name] = read_source(settings, key_in("data", name));
  }
  read_shape();
  if (has("side")) {
    side_ratio_ = settings.get("data.side.ratio", 0.125, {{"min", 0}, {"below", 1}});
  }
}

ImageShape DataSets::natural_shape() {
  const DataSource& main = sources_.at("main");
  if (!main.dataset.empty()) {
    return named_set_shape(main.dataset);
  }
  if (settings_.find("data.main.size") != nullptr) {
    return assumed_shape;
  }
  try {
    return open("main", std::nullopt)->shape();
  } catch (const MissingData&) {
    is_size_assumed_ = true;
    return assumed_shape;
  }
}

void DataSets::read_shape() {
  const ImageShape natural = natural_shape();
  const sl::Integers size = read_size(settings_, "data.main.size", natural);
  shape_ = {size[0], size[1], settings_.get("data.main.channels", natural.channels)};
  if (shape_.channels != 1 && shape_.channels != 3) {
    settings_.refuse("data.main.channels", "must be 1 (grey) or 3 (RGB)");
  }
  for (const auto& [name, source] : sources_) {
    const std::string key = "data." + name + ".size";
    if (settings_.find(key) != nullptr && read_size(settings_, key, shape_) != size) {
      settings_.refuse(
          key, "differs from data.main.size, " + format_value(size) + ", which all sets follow; remove it");
    }
  }
}

std::vector<std::string> DataSets::names() const {
  return names_in(sources_);
}

std::shared_ptr<const ImageSet> DataSets::open(const std::string& name,
                                               std::optional<ImageShape> shape) const {
  std::shared_ptr<const ImageSet>& set = opened_[name];
  if (set != nullptr && set->shape() == shape) {
    return set;
  }
  const DataSource& source = sources_.at(name);
  const std::string& origin =
      settings_.find("data." + name + (source.dataset.empty() ? ".path" : ".dataset"))->origin;
  try {
    set = open_image_set(source, shape);
  } catch (const MissingData& reason) {
    throw MissingData("{}: data.{}: {}", origin, name, reason.what());
  } catch (const InputError& reason) {
    throw InputError("{}: data.{}: {}", origin, name, reason.what());
  }
  return set;
}

std::shared_ptr<const ImageSet> DataSets::open_if_present(const std::string& name) const {
  try {
    return open(name);
  } catch (const MissingData&) {
    return nullptr;
  }
}

}  // namespace sidelight
