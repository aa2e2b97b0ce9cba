#include <algorithm>
#include <cctype>
#include <set>

#include "api/checks.hpp"
#include "base/context.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "data/catalogue/demo_task.hpp"
#include "manifest/manifest.hpp"
#include "plugin/plugin_registry.hpp"

namespace sidelight {
namespace {

void need_good_name(const std::string& kind, const std::string& name) {
  const std::set<std::string> of_cmake{"all", "clean", "help", "install", "package", "test"};
  if (!is_plain_name(name) || std::isalpha(static_cast<unsigned char>(name[0])) == 0 || name.size() > 64 ||
      of_cmake.contains(name)) {
    throw InputError(
        "'{}' cannot be a plugin's name; use up to 64 letters, digits, '_' and '-', starting with a letter, "
        "and none of {}",
        name, join({of_cmake.begin(), of_cmake.end()}));
  }
  const PluginRegistry registry(PluginRegistry::default_folders());
  for (const PluginFile& file : registry.files()) {
    if (file.name == name && plugin_kind_name(file.kind) == kind) {
      throw InputError("{} is the {} '{}' already; choose another name", file.path.string(), kind, name);
    }
  }
  if (fs::exists(name)) {
    throw InputError("{} exists; choose another name, or another folder to work in",
                     fs::absolute(name).string());
  }
}

/// Such as "MyIdeaMethod". The ending keeps it apart from any other name in the file.
std::string type_name(const std::string& kind, std::string name) {
  std::ranges::replace(name, '-', '_');
  std::string type;
  for (std::string word : split(name.append("_").append(kind), '_')) {
    word[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(word[0])));
    type += word;
  }
  return type;
}

std::string cmake_quoted(const fs::path& path) {
  std::string text;
  for (const char letter : path.string()) {
    text += std::string_view("\\\"$;").find(letter) == std::string_view::npos ? std::string{letter}
                                                                              : std::string{'\\', letter};
  }
  return '"' + text + '"';
}

/// In one pass, so that a value is never taken for a placeholder.
std::string filled(std::string_view text, const std::map<std::string, std::string>& values) {
  std::string result;
  while (!text.empty()) {
    const auto found =
        std::ranges::find_if(values, [&](const auto& named) { return text.starts_with(named.first); });
    result += found == values.end() ? text.substr(0, 1) : found->second;
    text.remove_prefix(found == values.end() ? 1 : found->first.size());
  }
  return result;
}

}  // namespace

int plugin_abi_version() {
  return SL_ABI_VERSION;
}

void new_plugin(const Context& context, const std::string& kind, const std::string& name) {
  const ContextScope scope(context);
  constexpr int64_t main_images = 600;
  need_good_name(kind, name);
  const fs::path templates = library_folder() / "templates";
  const std::map<std::string, std::string> values{
      {"plugin_name", name},
      {"PluginName", type_name(kind, name)},
      {"sidelight_prefix", cmake_quoted(library_folder().parent_path().parent_path())}};
  const fs::path folder = name;
  create_folder(folder);
  for (const auto& [from, to] : {std::pair{kind + ".cpp", name + ".cpp"},
                                 {kind + ".toml", name + ".toml"},
                                 {"CMakeLists.txt.in", "CMakeLists.txt"}}) {
    write_file_atomically(folder / to, filled(read_file(templates / from), values));
  }
  write_demo_images(folder / "images", main_images, current_context().threads);
}

}  // namespace sidelight
