#include "base/path_pattern.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/accents.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/run_marks.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

/// With the slash that starts each entry.
constexpr std::string_view entry_start = ", /";
constexpr size_t most_choices = 1000;

bool is_there(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

bool has_wildcard(std::string_view text) {
  return text.find_first_of("*?[{") != std::string_view::npos;
}

/// "*.{jpg,png}" gives "*.jpg" and "*.png".
void add_choices(const std::string& text, std::vector<std::string>& choices) {
  const size_t close = text.find('}');
  const size_t open = close == std::string::npos ? close : text.rfind('{', close);
  if (open == std::string::npos) {
    choices.push_back(text);
    if (choices.size() > most_choices) {
      throw InputError("a pattern's braces give more than {} names; use * instead", most_choices);
    }
    return;
  }
  for (size_t start = open + 1; start <= close;) {
    const size_t end = text.find_first_of(",}", start);
    add_choices(text.substr(0, open) + text.substr(start, end - start) + text.substr(close + 1), choices);
    start = end + 1;
  }
}

/// What stands between two slashes.
class Level {
 public:
  explicit Level(std::string level) : text(std::move(level)) { add_choices(composed(text), choices_); }

  bool is_any_depth() const { return text == "**"; }

  bool matches(std::string_view name) const {
    const std::string whole = composed(name);
    return name == text || std::ranges::any_of(choices_, [&](const std::string& choice) {
             return fnmatch(choice.c_str(), whole.c_str(), 0) == 0 || matches_but_for_ending(choice, whole);
           });
  }

  std::string text;

 private:
  /// Cameras write ".JPG", and those files must not go missing from "*.jpg".
  static bool matches_but_for_ending(std::string_view choice, std::string_view name) {
    const size_t dot = choice.rfind('.');
    const size_t own = name.rfind('.');
    return dot != std::string_view::npos && own != std::string_view::npos &&
           lower_case(choice.substr(dot)) == lower_case(name.substr(own)) &&
           fnmatch(std::string(choice.substr(0, dot)).c_str(), std::string(name.substr(0, own)).c_str(), 0) ==
               0;
  }

  std::vector<std::string> choices_;
};

using Levels = std::span<const Level>;

/// Whether the levels match the path, or a folder that it lies in.
bool reaches(Levels levels, std::string_view path) {
  if (levels.empty() || path.empty()) {
    return levels.empty();
  }
  const size_t slash = path.find('/');
  const std::string_view below = slash == std::string_view::npos ? "" : path.substr(slash + 1);
  if (levels[0].is_any_depth()) {
    return reaches(levels.subspan(1), path) || reaches(levels, below);
  }
  return levels[0].matches(path.substr(0, slash)) && reaches(levels.subspan(1), below);
}

/// One entry, cut before its first wildcard.
struct Pattern {
  explicit Pattern(const fs::path& entry) {
    for (const std::string& level : split(fs::absolute(entry).native(), '/')) {
      if (levels.empty() && (!has_wildcard(level) || is_there(fixed / level))) {
        fixed /= level;
      } else if (level != "." && (level != "**" || levels.empty() || !levels.back().is_any_depth())) {
        levels.emplace_back(level);
      }
    }
  }

  fs::path fixed = "/";
  std::vector<Level> levels;
};

/// Returns whether to go on.
using MatchVisitor = std::function<bool(const PatternMatch&)>;

std::string name_in(const std::string& folder, const std::string& name) {
  return folder.empty() ? name : folder + '/' + name;
}

bool expand(const fs::path& root, const std::string& name, bool is_folder, Levels levels,
            const MatchVisitor& visit) {
  if (levels.empty()) {
    return visit({name, is_folder});
  }
  if (!is_folder) {
    return true;
  }
  if (levels[0].is_any_depth()) {
    return visit({name, true, [levels](std::string_view path) { return reaches(levels, path); }});
  }
  const fs::path folder = root / name;
  std::error_code error;
  if (is_there(folder / levels[0].text)) {
    return expand(root, name_in(name, levels[0].text), fs::is_directory(folder / levels[0].text, error),
                  levels.subspan(1), visit);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string own = entry.path().filename();
    if (levels[0].matches(own) && !is_passed_over(entry, own) &&
        !expand(root, name_in(name, own), entry.is_directory(error), levels.subspan(1), visit)) {
      return false;
    }
  }
  return true;
}

bool visit_while(const fs::path& entry, const fs::path& root, const MatchVisitor& visit) {
  const Pattern pattern(entry);
  const std::string name = pattern.fixed == root ? "" : pattern.fixed.lexically_relative(root).string();
  try {
    return expand(root, name, fs::is_directory(pattern.fixed), pattern.levels, visit);
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot list {}: {}", error.path1().string(), error.code().message());
  }
}

}  // namespace

fs::path as_one_path(const std::vector<fs::path>& paths) {
  std::vector<std::string> texts;
  for (const fs::path& path : paths) {
    if (paths.size() > 1 && path.native().find(entry_start) != std::string::npos) {
      throw InputError("{} cannot be in a list, as a folder's name ends in ', '; rename that", path.string());
    }
    texts.push_back(path);
  }
  return join(texts, entry_start.substr(0, entry_start.size() - 1));
}

std::vector<fs::path> entries_of(const fs::path& path) {
  std::string_view rest = path.native();
  std::vector<fs::path> entries;
  for (size_t end = rest.find(entry_start);
       end != std::string_view::npos && (!entries.empty() || !is_there(path)); end = rest.find(entry_start)) {
    entries.emplace_back(rest.substr(0, end));
    rest.remove_prefix(end + entry_start.size() - 1);
  }
  entries.emplace_back(rest);
  return entries;
}

bool is_pattern(const fs::path& path) {
  return entries_of(path).size() > 1 || (has_wildcard(path.native()) && !Pattern(path).levels.empty());
}

bool is_folder_or_pattern(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error) || is_pattern(path);
}

bool leads_anywhere(const fs::path& path) {
  return std::ranges::all_of(entries_of(path), [](const fs::path& entry) {
    std::error_code error;
    return is_pattern(entry) ? !visit_while(entry, root_of(entry), [](const PatternMatch&) { return false; })
                             : fs::exists(entry, error);
  });
}

fs::path root_of(const fs::path& path) {
  if (!is_pattern(path)) {
    return is_folder_or_pattern(path) ? path : path.parent_path();
  }
  fs::path root;
  for (const fs::path& entry : entries_of(path)) {
    const fs::path own = is_pattern(entry) ? Pattern(entry).fixed : root_of(entry);
    if (root.empty()) {
      root = own;
    }
    while (own != root && !lies_below(own, root)) {
      root = root.parent_path();
    }
  }
  return root;
}

bool is_matched_by(const fs::path& pattern, const fs::path& file) {
  return std::ranges::any_of(entries_of(pattern), [&](const fs::path& entry) {
    const Pattern own(entry);
    return own.fixed == file ||
           (lies_below(file, own.fixed) && reaches(own.levels, file.lexically_relative(own.fixed).native()));
  });
}

void visit_matches(const fs::path& entry, const fs::path& root,
                   const std::function<void(const PatternMatch&)>& visit) {
  visit_while(entry, root, [&](const PatternMatch& match) {
    visit(match);
    return true;
  });
}

bool is_passed_over(const fs::directory_entry& entry, std::string_view name) {
  constexpr std::array<std::string_view, 4> junk{"__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found"};
  return name.starts_with('.') || std::ranges::count(junk, name) > 0 || is_of_a_run(entry);
}

}  // namespace sidelight
