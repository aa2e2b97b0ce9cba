#include "manifest/reference.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "manifest/option_check.hpp"

namespace sidelight {
namespace {

constexpr const char* introduction = R"(# The keys of a manifest

`sidelight schema --markdown` writes this page from the declarations in the engine and the plugins. [Manifests](manifests.md)
says how they fit together. A key under `[views]` applies to every view, and a method's suggestions replace the defaults here.
)";

std::string describe_form(const KeyDeclaration& form) {
  if (const auto choices = form.limits.find("choices"); choices != form.limits.end()) {
    std::vector<std::string> names = split(choices->second.as<std::string>(), '\n');
    std::ranges::transform(names, names.begin(), format_value);
    return join(names);
  }
  std::vector<std::string> parts{form.allows_square                  ? "an integer or [height, width]"
                                 : form.limits.contains("or_number") ? "\"auto\" or a number"
                                                                     : describe_kind(form.fallback.kind())};
  if (const std::string range = describe_bounds(form.limits); !range.empty()) {
    parts.push_back(range);
  }
  return join(parts);
}

std::string describe_values(const KeyEntry& entry) {
  std::vector<std::string> forms;
  forms.reserve(entry.forms.size());
  for (const KeyDeclaration& form : entry.forms) {
    forms.push_back(describe_form(form));
  }
  return join(forms, "; or ");
}

std::string markdown_row(const KeyEntry& entry) {
  return fmt::format("| `{}` | {} | {} | {} |\n", name_of(entry.key), entry.default_text, entry.help,
                     describe_values(entry));
}

constexpr const char* table_head = "| Key | Default | Meaning | Values |\n|---|---|---|---|\n";

std::vector<std::string> suggestion_lines(const PluginDescription& plugin) {
  std::map<std::string, std::vector<std::string>> by_table;
  for (const auto& [key, value] : plugin.suggestions) {
    by_table[table_of(key)].push_back(name_of(key) + " = " + format_value(value));
  }
  std::vector<std::string> lines;
  lines.reserve(by_table.size());
  for (const auto& [table, values] : by_table) {
    lines.push_back(fmt::format("[{}] {}", table, join(values)));
  }
  return lines;
}

}  // namespace

std::string write_reference(const std::vector<KeyEntry>& keys,
                            const std::vector<PluginDescription>& plugins) {
  std::string page = introduction;
  std::optional<std::string> table;
  for (const KeyEntry& entry : keys) {
    if (table != table_of(entry.key)) {
      table = table_of(entry.key);
      page +=
          fmt::format("\n## {}\n\n{}", table->empty() ? "Outside any table" : "[" + *table + "]", table_head);
    }
    page += markdown_row(entry);
  }
  for (const PluginDescription& plugin : plugins) {
    page += fmt::format("\n## The {} {}\n\n{}", plugin.kind_name, plugin.name,
                        plugin.options.empty() ? "It has no options.\n" : table_head);
    for (const KeyEntry& option : plugin.options) {
      page += markdown_row(option);
    }
    if (!plugin.suggestions.empty()) {
      page += "\nIt suggests:\n\n    " + join(suggestion_lines(plugin), "\n    ") + "\n";
    }
  }
  return page;
}

std::string list_options(const PluginDescription& plugin) {
  std::vector<std::string> lines;
  lines.reserve(plugin.options.size());
  for (const KeyEntry& option : plugin.options) {
    lines.push_back(fmt::format("  {:<34} {} ({})", option.key + " = " + option.default_text, option.help,
                                describe_values(option)));
  }
  if (lines.empty()) {
    lines.emplace_back("  (no options)");
  }
  for (const std::string& line : suggestion_lines(plugin)) {
    lines.push_back("  suggests " + line);
  }
  return join(lines, "\n");
}

}  // namespace sidelight
