#include "manifest/manifest.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "manifest/rows.hpp"

namespace sidelight {
namespace {

constexpr size_t most_manifest_bytes = size_t{1} << 20;
constexpr size_t most_extended_files = 32;
constexpr size_t most_key_bytes = 200;
constexpr int most_key_parts = 32;

std::optional<sl::Value> to_list(const toml::array& array) {
  if (array.is_homogeneous<std::string>()) {
    std::vector<std::string> texts;
    for (const toml::node& item : array) {
      texts.push_back(item.as_string()->get());
    }
    const sl::Texts list(texts);
    return list.list() == texts ? std::optional<sl::Value>(list) : std::nullopt;
  }
  sl::Integers integers;
  sl::Numbers numbers;
  for (const toml::node& item : array) {
    if (const auto* integer = item.as_integer()) {
      integers.push_back(integer->get());
      numbers.push_back(static_cast<double>(integer->get()));
    } else if (const auto* number = item.as_floating_point()) {
      numbers.push_back(number->get());
    } else {
      return std::nullopt;
    }
  }
  return integers.size() == numbers.size() ? sl::Value(integers) : sl::Value(numbers);
}

/// Empty for a table or a date.
std::string as_toml(const toml::node& node) {
  if (const auto* array = node.as_array()) {
    std::vector<std::string> items;
    for (const toml::node& item : *array) {
      items.push_back(as_toml(item));
    }
    return "[" + join(items) + "]";
  }
  if (const auto* flag = node.as_boolean()) {
    return format_value(flag->get());
  }
  if (const auto* integer = node.as_integer()) {
    return format_value(integer->get());
  }
  if (const auto* number = node.as_floating_point()) {
    return format_value(number->get());
  }
  return node.is_string() ? format_value(node.as_string()->get()) : "";
}

int next_layer(const Manifest& manifest) {
  int layer = 0;
  for (const auto& [key, entry] : manifest.entries) {
    layer = std::max(layer, entry.layer + 1);
  }
  return layer;
}

void read_value(const toml::node& node, ManifestEntry& entry) {
  if (node.is_table()) {
    entry.is_table = true;
    entry.type_name = "a table";
  } else if (const auto* array = node.as_array()) {
    entry.value = to_list(*array);
    for (const toml::node& item : *array) {
      entry.items.push_back(as_toml(item));
    }
    entry.type_name = entry.value ? "a list" : "a list that is neither of numbers nor of strings";
  } else if (const auto* flag = node.as_boolean()) {
    entry.value = flag->get();
    entry.type_name = "a boolean";
  } else if (const auto* integer = node.as_integer()) {
    entry.value = integer->get();
    entry.type_name = "an integer";
  } else if (const auto* number = node.as_floating_point()) {
    entry.value = number->get();
    entry.type_name = "a number";
  } else if (const auto* text = node.as_string()) {
    entry.value = text->get();
    entry.type_name = "a string";
  } else {
    entry.type_name = "a date or time";
  }
}

/// The place after the TOML string that starts at `start`.
size_t end_of_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const bool is_multi_line = text.substr(start).starts_with(std::string(3, quote));
  const std::string mark(is_multi_line ? 3 : 1, quote);
  size_t at = start + mark.size();
  while (at < text.size() && !text.substr(at).starts_with(mark)) {
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  }
  // A multi-line string may end in quotation marks of its own.
  return std::min(is_multi_line ? text.find_first_not_of(quote, at) : at + 1, text.size());
}

/// Where a dotted key has too many parts. toml++ limits the depth of brackets, but not this, and would
/// overflow the stack.
std::optional<size_t> find_deep_key(std::string_view text) {
  int parts = 1;
  for (size_t at = 0; at < text.size();) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') {
      at = end_of_string(text, at);
    } else if (letter == '#') {
      at = text.find('\n', at);
    } else if (letter == '.' && ++parts > most_key_parts) {
      return at;
    } else {
      parts = letter == '=' || letter == ',' || letter == '\n' ? 1 : parts;
      ++at;
    }
  }
  return std::nullopt;
}

toml::table parse_toml(std::string_view bytes, const std::string& name) {
  const std::string text = without_byte_order_mark(std::string(bytes), name);
  if (text.find('\0') != std::string::npos || !decode_text(text)) {
    throw InputError("{} is neither UTF-8 text nor UTF-16 with a byte-order mark; save it as UTF-8", name);
  }
  if (const std::optional<size_t> place = find_deep_key(text)) {
    throw InputError("{}:{}: a key may have at most {} parts between dots", name,
                     1 + std::ranges::count(std::string_view(text).substr(0, *place), '\n'), most_key_parts);
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const std::string_view reason = error.description();
    const bool is_escape = reason.find("escape sequence") != std::string_view::npos ||
                           reason.find("unicode scalar") != std::string_view::npos;
    throw InputError(
        "{}:{}: this is not valid TOML: {}{}", name, error.source().begin.line, reason,
        is_escape ? "; write a path with forward slashes, or in single quotes: 'data\\images'" : "");
  }
}

class ManifestReader {
 public:
  explicit ManifestReader(Manifest start) : manifest(std::move(start)), layer_(next_layer(manifest)) {}

  Manifest manifest;

  void read_file_and_bases(const fs::path& file, const std::string& named_at = "") {
    std::error_code error;
    if (!fs::is_regular_file(file, error)) {
      throw InputError("{}there is no manifest file {}", named_at, file.string());
    }
    if (fs::file_size(file) > most_manifest_bytes) {
      throw InputError("{}{} is larger than a manifest may be (1 MiB)", named_at, file.string());
    }
    const fs::path real_file = fs::canonical(file);
    if (std::ranges::count(chain_, real_file) > 0) {
      throw InputError("{}`extends` leads back to {}; break the cycle", named_at, file.string());
    }
    if (chain_.size() == most_extended_files) {
      throw InputError("{}`extends` is nested more than {} files deep", named_at, most_extended_files);
    }
    chain_.push_back(real_file);

    toml::table table = parse_toml(read_file(file), file.string());
    if (const toml::node* base = table.get("extends")) {
      const std::string origin = file.string() + ":" + std::to_string(base->source().begin.line) + ": ";
      if (!base->is_string()) {
        throw InputError("{}`extends` must be a string: the path of one manifest", origin);
      }
      const fs::path folder = fs::is_symlink(file) ? real_file.parent_path() : file.parent_path();
      std::string base_file = base->as_string()->get();
      std::ranges::replace(base_file, '\\', '/');
      read_file_and_bases(folder / expand_home(base_file), origin);
      table.erase("extends");
      for (auto& [key, entry] : manifest.entries) {
        entry.is_inherited = true;
      }
    }
    merge_file(table, file.string(), real_file.parent_path());
  }

  void merge_file(const toml::table& table, const std::string& name, const fs::path& folder) {
    merge(table, "", {.origin = name, .folder = folder, .layer = layer_++}, /*has_lines=*/true);
  }

  void apply_override(const std::string& argument) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos) {
      throw InputError("--set {}: write it as KEY=VALUE, such as --set train.epochs=10", argument);
    }
    const std::string text = trimmed(argument.substr(equals + 1));
    ManifestEntry source{
        .origin = "--set " + argument, .folder = fs::current_path(), .layer = layer_++, .is_override = true};

    // A shell removes quotes, so whatever is not one TOML value is a string.
    toml::table table{{"value", text}};
    try {
      if (find_deep_key(text)) {
        source.typed_text = text;
      } else if (toml::table parsed = toml::parse("value = " + text); parsed.size() == 1) {
        table = std::move(parsed);
      }
    } catch (const toml::parse_error&) {
      source.typed_text = text;
    }
    const toml::node& value = *table.get("value");
    if (!value.is_string() && !value.is_table()) {
      source.typed_text = text;
    }

    const std::string key = trimmed(argument.substr(0, equals));
    if (key == "extends") {
      throw InputError("--set {}: `extends` can be given only in a manifest file", argument);
    }
    std::string prefix;
    size_t start = 0;
    for (size_t dot = key.find('.'); dot != std::string::npos; start = dot + 1, dot = key.find('.', start)) {
      prefix = add(prefix, key.substr(start, dot - start), toml::table{}, source, /*has_lines=*/false);
    }
    add(prefix, key.substr(start), value, source, /*has_lines=*/false);
  }

 private:
  static std::string trimmed(const std::string& text) {
    const size_t first = text.find_first_not_of(' ');
    return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(' ') - first + 1);
  }

  void merge(const toml::table& table, const std::string& prefix, const ManifestEntry& source,
             bool has_lines) {
    for (const auto& [name, node] : table) {
      add(prefix, std::string(name.str()), node, source, has_lines);
    }
  }

  /// Returns the entry's key.
  std::string add(const std::string& prefix, const std::string& name, const toml::node& node,
                  const ManifestEntry& source, bool has_lines) {
    ManifestEntry entry = source;
    if (has_lines) {
      entry.line = node.source().begin.line;
      entry.origin += ":" + std::to_string(entry.line);
    }
    std::string key = key_in(prefix, name);
    if (!is_plain_name(name) || key.size() > most_key_bytes) {
      throw InputError("{}: '{}' cannot be a key; use only letters, digits, '_' and '-', up to {} in all",
                       entry.origin, name, most_key_bytes);
    }
    read_value(node, entry);

    const auto earlier = manifest.entries.find(key);
    if (earlier != manifest.entries.end() && earlier->second.is_table != entry.is_table) {
      throw InputError("{}: {} is {} here, but {} at {}", entry.origin, key, entry.type_name,
                       earlier->second.type_name, earlier->second.origin);
    }
    if (earlier == manifest.entries.end() || !entry.is_table) {
      manifest.entries[key] = entry;
    }
    if (entry.is_table) {
      merge(*node.as_table(), key, source, has_lines);
    }
    return key;
  }

  std::vector<fs::path> chain_;
  int layer_;
};

}  // namespace

Manifest load_manifest(const fs::path& file, const std::vector<std::string>& overrides) {
  Manifest manifest = load_manifest_with_rows(file);
  apply_overrides(manifest, overrides);
  return with_row_applied(std::move(manifest));
}

Manifest load_manifest_with_rows(const fs::path& file) {
  ManifestReader reader({.name = file.string()});
  reader.read_file_and_bases(file);
  return std::move(reader.manifest);
}

void apply_overrides(Manifest& manifest, const std::vector<std::string>& overrides) {
  ManifestReader reader(std::move(manifest));
  for (const std::string& argument : overrides) {
    reader.apply_override(argument);
  }
  manifest = std::move(reader.manifest);
}

void overlay(Manifest& manifest, const Manifest& later) {
  const int first_layer = next_layer(manifest);
  for (auto [key, entry] : later.entries) {
    entry.layer += first_layer;
    manifest.entries[key] = std::move(entry);
  }
}

void erase_entry(Manifest& manifest, const std::string& key) {
  std::erase_if(manifest.entries,
                [&](const auto& named) { return named.first == key || named.first.starts_with(key + "."); });
}

bool is_writable_text(const std::string& text) {
  try {
    return toml::parse("text = " + format_value(text)).contains("text");
  } catch (const toml::parse_error&) {
    return false;
  }
}

Manifest parse_manifest(std::string_view text, const std::string& name,
                        const std::vector<std::string>& overrides) {
  ManifestReader reader({.name = name});
  reader.merge_file(parse_toml(text, name), name, fs::current_path());
  apply_overrides(reader.manifest, overrides);
  return std::move(reader.manifest);
}

}  // namespace sidelight
