#include "manifest/path_setting.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/accents.hpp"
#include "base/path_pattern.hpp"
#include "base/run_marks.hpp"
#include "manifest/option_check.hpp"

namespace sidelight {
namespace {

/// The path that was meant, if TOML took "images\train" to have a tab in it.
std::string with_escapes_undone(std::string_view text) {
  constexpr std::string_view escaped = "\b\t\n\f\r";
  std::string meant;
  for (const char letter : text) {
    const size_t index = escaped.find(letter);
    meant += index == std::string_view::npos ? std::string{letter} : std::string{'/', "btnfr"[index]};
  }
  return meant;
}

/// While the variable is unset the text stays, so the data count as absent and the error shows why.
std::string with_data_folder(std::string text) {
  constexpr std::string_view variable = "$SIDELIGHT_DATA/";
  const char* folder = std::getenv("SIDELIGHT_DATA");
  if (text.starts_with(variable) && folder != nullptr && *folder != '\0') {
    return fs::absolute(folder) / text.substr(variable.size());
  }
  return text;
}

}  // namespace

std::optional<fs::path> moved_with_run(const ManifestEntry& entry, const fs::path& path) {
  const fs::path record = entry.folder / run_location_name;
  std::error_code error;
  if (entry.is_override || !path.is_absolute() || !fs::is_regular_file(record, error)) {
    return std::nullopt;
  }
  const fs::path from_run = path.lexically_relative(read_file(record));
  const fs::path moved = (fs::canonical(record).parent_path() / from_run).lexically_normal();
  return !from_run.empty() && moved != path && leads_anywhere(moved) ? std::optional(moved) : std::nullopt;
}

fs::path resolve_path(const Settings& settings, const std::string& key, std::string text) {
  if (text.empty() || text.find('\0') != std::string::npos) {
    settings.refuse(key, "is not a path");
  }
  if (text.starts_with(given_images_prefix)) {
    return text;
  }
  text = with_data_folder(std::move(text));
  const fs::path& folder = settings.find(key)->folder;
  std::error_code error;
  if (!leads_anywhere(folder / expand_home(text))) {
    text = moved_with_run(*settings.find(key), text).value_or(text);
  }
  if (!leads_anywhere(folder / expand_home(text))) {
    if (fs::exists(folder / expand_home(with_escapes_undone(text)), error)) {
      settings.refuse(key,
                      "holds a control character, as TOML reads \\t, \\n and the like between double quotes; "
                      "write the path with forward slashes, or in single quotes");
    }
    std::ranges::replace(text, '\\', '/');
    text = DiskSpellings().of(folder, expand_home(text).native());
    if (text.find(":/") == 1) {
      settings.refuse(
          key, "starts with a Windows drive; give the path on this machine, such as /mnt/c/... in WSL");
    }
  }
  fs::path path = folder / expand_home(text);
  if (const fs::path real_path = fs::weakly_canonical(path, error); !error) {
    path = real_path;
  }
  if (!is_writable_text(path.string())) {
    settings.refuse(key, fmt::format("leads to {}, which a run's manifest cannot hold; rename it in UTF-8",
                                     path.string()));
  }
  return path;
}

std::vector<fs::path> read_paths(Settings& settings, const std::string& key, KeyHelp help) {
  const std::optional<sl::Texts> given = settings.get_if_given(key, sl::Texts(), help);
  if (!given) {
    return {};
  }
  std::vector<std::string> texts = given->list();
  for (std::string& text : texts) {
    text = resolve_path(settings, key, text).string();
  }
  settings.record(key, sl::Texts(texts));
  return {texts.begin(), texts.end()};
}

fs::path read_image_path(Settings& settings, const std::string& key, KeyHelp help) {
  const ManifestEntry* entry = settings.find(key);
  if (entry == nullptr || !entry->value || entry->value->kind() == SL_TEXT ||
      !convert_to_kind(*entry->value, SL_TEXTS)) {
    fs::path path = settings.required_path(key, help);
    settings.describe(key, sl::Texts(), {.help = help});
    return path;
  }
  const std::vector<fs::path> paths = read_paths(settings, key, help);
  if (paths.empty()) {
    settings.refuse(key, "is an empty list; give a path, or several");
  }
  return as_one_path(paths);
}

}  // namespace sidelight
