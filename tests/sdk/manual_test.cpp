// What the program and the manual say about themselves.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <regex>
#include <set>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "manifest/manifest.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

const fs::path source = SIDELIGHT_SOURCE;

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files(fs::recursive_directory_iterator(source / folder), {});
  std::erase_if(files, [](const fs::path& file) { return !fs::is_regular_file(file); });
  return files;
}

/// The names under "SUBCOMMANDS:" in a help text.
Words subcommands_in(const std::string& help) {
  Words names;
  const size_t start = help.find("SUBCOMMANDS:");
  const std::string list =
      start == std::string::npos ? "" : help.substr(start, help.find("\n\n", start) - start);
  for (const std::string& line : split(list, '\n')) {
    if (line.starts_with("  ") && line.size() > 2 && line[2] != ' ') {
      names.push_back(split(line, ' ')[0]);
    }
  }
  return names;
}

std::set<std::string> anchors_in(const fs::path& page) {
  std::set<std::string> anchors{""};
  for (const std::string& line : split(read_file(page), '\n')) {
    if (line.starts_with('#')) {
      std::string anchor = lower_case(line.substr(line.find(' ') + 1));
      std::ranges::replace(anchor, ' ', '-');
      std::erase_if(anchor, [](unsigned char letter) {
        return std::ispunct(letter) != 0 && letter != '-' && letter != '_';
      });
      anchors.insert(anchor);
    }
  }
  return anchors;
}

TEST_CASE("the reference is what the declarations give today") {
  const ScopedVariable no_others("SIDELIGHT_PLUGINS", std::nullopt);
  INFO("./run schema --markdown > docs/reference/keys.md writes it anew");
  CHECK((succeed({"schema", "--markdown"}) == read_file(source / "docs/reference/keys.md")));
}

TEST_CASE("each command's help has an example of it") {
  const Words commands = subcommands_in(succeed({"--help"}));
  CHECK(commands.size() >= 15);
  for (const std::string& command : commands) {
    const std::string help = succeed({command, "--help"});
    CHECK_THAT(help, says("Example:\n  sidelight " + command));
    for (const std::string& inner : subcommands_in(help)) {
      CHECK_THAT(succeed({command, inner, "--help"}),
                 says(fmt::format("Example:\n  sidelight {} {}", command, inner)));
    }
  }
}

TEST_CASE("the engine names no method, encoder or regularizer") {
  // Also plain English, for what the engine does handle, or part of the name of `fit`'s usual weights.
  const std::set<std::string> ordinary_words{"paired", "supervised", "dinov2"};
  std::set<std::string> plugins;
  for (const fs::path& file : files_under("plugins")) {
    if (file.stem() == file.parent_path().filename() && !ordinary_words.contains(file.stem())) {
      plugins.insert(file.stem());
    }
  }
  REQUIRE(plugins.size() >= 17);
  for (const fs::path& file : files_under("engine")) {
    std::string text = lower_case(read_file(file));
    std::ranges::replace_if(
        text, [](char letter) { return !is_plain_name({&letter, 1}) || letter == '-'; }, ' ');
    for (const std::string& word : split(text, ' ')) {
      if (plugins.contains(word)) {
        FAIL_CHECK(file << " names " << word);
      }
    }
  }
}

TEST_CASE("each link in the manual leads to a file and a heading") {
  std::vector<fs::path> pages{source / "README.md"};
  for (const char* folder : {"configs", "docs", "examples"}) {
    std::ranges::copy_if(files_under(folder), std::back_inserter(pages),
                         [](const fs::path& file) { return file.extension() == ".md"; });
  }
  const std::regex link(R"(\]\(([^ :)#]*)#?([^ :)]*)\))");
  for (const fs::path& page : pages) {
    const std::string text = read_file(page);
    for (std::sregex_iterator found(text.begin(), text.end(), link); found != std::sregex_iterator();
         ++found) {
      const fs::path target = found->length(1) == 0 ? page : page.parent_path() / found->str(1);
      INFO(page << " has " << found->str());
      CHECK((fs::exists(target) && (found->length(2) == 0 || anchors_in(target).contains(found->str(2)))));
    }
  }
}

}  // namespace
}  // namespace sidelight::testing
