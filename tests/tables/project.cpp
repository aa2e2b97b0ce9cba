#include "project.hpp"

#include <catch2/catch_test_macros.hpp>

#include "base/text.hpp"
#include "experiment/source_settings.hpp"
#include "formats/png.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

Rows list_set(Settings& settings, const std::string& set) {
  std::map<std::string, DataSource> sources;
  for (const std::string& name : settings.tables_in("data")) {
    sources[name] = read_source(settings, "data." + name);
  }
  settings.refuse_unknown_keys();
  return sources.at(set).dataset.empty() ? sources.at(set).list_rows() : Rows();
}

}  // namespace

void Project::write_images(const Names& names, int64_t height, int64_t width) const {
  for (const std::string& name : names) {
    write_png(write(name, ""), {height, width, 1}, std::vector<uint8_t>(height * width, 1));
  }
}

Rows Project::rows(const std::string& lines, const Names& overrides, const std::string& set) const {
  Settings settings(load_manifest(write("m.toml", "[data.main]\n" + lines), overrides));
  Rows result = list_set(settings, set);

  // As a base file, whose keys may be idle as a run's own may.
  write("run/m.toml", format_manifest(settings.resolved()));
  Settings again(load_manifest(write("run/again.toml", "extends = 'm.toml'")));
  const Rows repeated = list_set(again, set);
  CHECK(repeated.root == result.root);
  CHECK(repeated.table.names() == result.table.names());
  for (const std::string& name : result.table.names()) {
    CHECK(cells(repeated, name.c_str()) == cells(result, name.c_str()));
  }
  return result;
}

std::string Project::refusal(const std::string& lines, const Names& overrides) const {
  return error_of([&] { rows(lines, overrides); });
}

Names cells(const Rows& rows, const char* column) {
  Names texts;
  const Table::Column* found = rows.table.find(column);
  for (int64_t row = 0; found != nullptr && row < found->size(); ++row) {
    texts.emplace_back((*found)[row]);
  }
  return texts;
}

std::string warnings_of(const Rows& rows) {
  return join(rows.warnings, "\n");
}

}  // namespace sidelight::testing
