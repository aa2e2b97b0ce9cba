// Keys and values as text. Numbers are written by fmt, because toml++ prints 0.1 with 17 digits.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "manifest/manifest.hpp"

namespace sidelight {
namespace {

std::string to_toml(bool flag) {
  return flag ? "true" : "false";
}

std::string to_toml(int64_t integer) {
  return std::to_string(integer);
}

std::string to_toml(double number) {
  const std::string text = fmt::format("{}", number);
  const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
  return looks_whole ? text + ".0" : text;
}

std::string to_toml(const std::string& text) {
  std::string quoted = "\"";
  for (const char character : text) {
    if (character == '"' || character == '\\') {
      quoted += {'\\', character};
    } else if (std::iscntrl(static_cast<unsigned char>(character)) != 0) {
      quoted += fmt::format("\\u{:04X}", int{character});
    } else {
      quoted += character;
    }
  }
  return quoted + '"';
}

template <typename T>
std::string to_toml(const std::vector<T>& list) {
  std::vector<std::string> items(list.size());
  std::ranges::transform(list, items.begin(), [](const T& item) { return to_toml(item); });
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string to_toml(const sl::Texts& texts) {
  return to_toml(texts.list());
}

}  // namespace

std::string format_value(const sl::Value& value) {
  return std::visit([](const auto& held) { return to_toml(held); }, value.variant());
}

std::string format_manifest(const KeyValues& values) {
  std::vector<std::string> tables{""};
  for (const auto& [key, value] : values) {
    if (std::ranges::count(tables, table_of(key)) == 0) {
      tables.push_back(table_of(key));
    }
  }
  std::string text;
  for (const std::string& table : tables) {
    text += table.empty() ? "" : fmt::format("\n[{}]\n", table);
    for (const auto& [key, value] : values) {
      // A key without a name stands for a table that must be written even if it is empty.
      if (table_of(key) == table && !name_of(key).empty()) {
        text += fmt::format("{} = {}\n", name_of(key), format_value(value));
      }
    }
  }
  return text;
}

bool is_plain_name(std::string_view name) {
  const auto is_plain = [](unsigned char character) {
    return character < 128 && (std::isalnum(character) != 0 || character == '_' || character == '-');
  };
  return !name.empty() && std::ranges::all_of(name, is_plain);
}

std::string table_of(const std::string& key) {
  const size_t dot = key.rfind('.');
  return dot == std::string::npos ? "" : key.substr(0, dot);
}

std::string name_of(const std::string& key) {
  return key.substr(key.rfind('.') + 1);
}

std::string key_in(const std::string& table, const std::string& name) {
  return table.empty() ? name : table + "." + name;
}

}  // namespace sidelight
