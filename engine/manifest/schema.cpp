#include "manifest/schema.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace sidelight {
namespace {

using Json = nlohmann::ordered_json;

Json bounded(const char* type, const sl::Attributes& limits) {
  Json schema{{"type", type}};
  for (const auto& [ours, theirs] : {std::pair{"min", "minimum"},
                                     {"max", "maximum"},
                                     {"above", "exclusiveMinimum"},
                                     {"below", "exclusiveMaximum"}}) {
    if (limits.contains(ours)) {
      schema[theirs] = Json::parse(format_value(limits.at(ours)));
    }
  }
  return schema;
}

Json list_of(const Json& item, const sl::Attributes& limits) {
  Json schema{{"type", "array"}, {"items", item}};
  if (limits.contains("length")) {
    schema["minItems"] = schema["maxItems"] = limits.at("length").as<int64_t>();
  }
  return schema;
}

std::vector<Json> alternatives_of(const KeyDeclaration& form) {
  const sl::Attributes& limits = form.limits;
  const Json text{{"type", "string"}};
  if (limits.contains("or_number")) {
    return {{{"const", "auto"}}, bounded("number", limits)};
  }
  if (limits.contains("choices")) {
    return {Json{{"enum", split(limits.at("choices").as<std::string>(), '\n')}}};
  }
  if (form.allows_square) {
    return {bounded("integer", limits), list_of(bounded("integer", limits), limits)};
  }
  switch (form.fallback.kind()) {
    case SL_FLAG:
      return {Json{{"type", "boolean"}}};
    case SL_INTEGER:
      return {bounded("integer", limits)};
    case SL_NUMBER:
      return {bounded("number", limits)};
    case SL_INTEGERS:
      return {list_of(bounded("integer", limits), limits)};
    case SL_NUMBERS:
      return {list_of(bounded("number", limits), limits)};
    case SL_TEXTS:
      return {text, list_of(text, limits)};
    default:
      return {text};
  }
}

Json schema_of(const KeyEntry& entry) {
  Json alternatives = Json::array();
  for (const KeyDeclaration& form : entry.forms) {
    for (const Json& alternative : alternatives_of(form)) {
      alternatives.push_back(alternative);
    }
  }
  Json schema = alternatives.size() == 1 ? alternatives[0] : Json{{"anyOf", alternatives}};
  schema["description"] = entry.help + ". Default: " + entry.default_text;
  return schema;
}

Json closed_table() {
  return {{"type", "object"}, {"additionalProperties", false}, {"properties", Json::object()}};
}

/// Creates the tables on the way.
Json& table_at(Json& root, const std::string& path) {
  Json* table = &root;
  for (const std::string& name : split(path, '.')) {
    table = name == "NAME" ? &(*table)["additionalProperties"] : &(*table)["properties"][name];
    if (!table->is_object()) {
      *table = closed_table();
    }
  }
  return *table;
}

/// Gives a table the keys of another, beside its own.
void share_keys(Json& root, const std::string& from, const std::string& to) {
  Json shared = table_at(root, from)["properties"];
  shared.erase("groups");
  Json& own = table_at(root, to)["properties"];
  shared.update(own);
  own = shared;
}

void add_plugin(Json& root, const PluginDescription& plugin) {
  Json options = closed_table();
  for (const KeyEntry& option : plugin.options) {
    options["properties"][option.key] = schema_of(option);
  }
  Json& table = table_at(root, plugin.kind_name);
  if (plugin.kind == SL_REGULARIZER) {
    table["properties"][plugin.name] = options;
    return;
  }
  for (const auto& [name, schema] : table["properties"].items()) {
    options["properties"][name] = true;
  }
  table["properties"]["plugin"]["examples"].push_back(plugin.name);
  const Json is_chosen{{"required", Json::array({"plugin"})},
                       {"properties", {{"plugin", {{"const", plugin.name}}}}}};
  table["allOf"].push_back({{"if", is_chosen}, {"then", options}});
}

}  // namespace

std::string write_schema(const std::vector<KeyEntry>& keys, const std::vector<PluginDescription>& plugins) {
  Json root{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "A Sidelight manifest"}};
  root.update(closed_table());
  for (const KeyEntry& entry : keys) {
    table_at(root, table_of(entry.key))["properties"][name_of(entry.key)] = schema_of(entry);
  }
  share_keys(root, "data.NAME", "data.main");
  share_keys(root, "data.NAME", "data.side");
  share_keys(root, "views.NAME", "views");
  share_keys(root, "optimiser", "optimiser.groups.NAME");
  for (const char* table : {"encoder", "method", "teacher", "sweep", "rows", "shrunk"}) {
    table_at(root, table)["additionalProperties"] = true;
  }
  table_at(root, "sweep")["description"] =
      "For `sweep`: a list of values to try for any key, for `seed` and for `variant`";
  table_at(root, "rows")["description"] =
      "A table for each of several runs, with the keys in which it differs";
  table_at(root, "shrunk")["description"] = "The keys that replace the others with `scale = \"shrunk\"`";
  table_at(root, "regularizer")["additionalProperties"] = {{"type", "object"}};
  for (const PluginDescription& plugin : plugins) {
    add_plugin(root, plugin);
  }
  return root.dump(1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace sidelight
