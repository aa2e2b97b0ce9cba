#include "weights/model_config.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.hpp"
#include "base/json_depth.hpp"

namespace sidelight {
namespace {

using nlohmann::json;

void add_values(const json& object, const std::string& prefix, sl::Attributes& values) {
  for (const auto& [name, value] : object.items()) {
    const std::string key = prefix + name;
    if (value.is_boolean()) {
      values.emplace(key, value.get<bool>());
    } else if (value.is_number_integer()) {
      values.emplace(key, value.get<int64_t>());
    } else if (value.is_number()) {
      values.emplace(key, value.get<double>());
    } else if (value.is_string()) {
      values.emplace(key, value.get<std::string>());
    } else if (value.is_array() && std::ranges::all_of(value, &json::is_number_integer)) {
      values.emplace(key, value.get<sl::Integers>());
    } else if (value.is_array() && std::ranges::all_of(value, &json::is_number)) {
      values.emplace(key, value.get<sl::Numbers>());
    }
  }
}

}  // namespace

sl::Attributes read_model_config(const fs::path& file) {
  const json config = json::parse(shallow_json(read_file(file), file.string()), nullptr, false);
  if (!config.is_object()) {
    throw InputError("{} does not hold a JSON object; restore it from where the model came from",
                     file.string());
  }
  sl::Attributes values;
  add_values(config, "", values);
  for (const auto& [name, value] : config.items()) {
    if (value.is_object()) {
      add_values(value, name + ".", values);
    }
  }
  return values;
}

}  // namespace sidelight
