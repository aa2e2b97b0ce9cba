#include "experiment/set_parts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"
#include "data/rows/row_origins.hpp"
#include "data/tables/sheet.hpp"
#include "experiment/row_settings.hpp"

namespace sidelight {
namespace {

const std::vector<std::string> drawing_keys{"fraction", "subsample", "subsample_per_class", "limit"};

Marks marks_of_rows(std::shared_ptr<const Rows> rows) {
  const RowOrigins origins(std::move(rows));
  Marks marks(origins.size());
  for (int64_t row = 0; row < origins.size(); ++row) {
    marks[row] = RowMarks::of(origins[row]);
  }
  return marks;
}

std::vector<std::string> held_out_sets_at(const fs::path& path, const Settings& settings,
                                          const Sources& sources) {
  std::set<std::string> names;
  for (const std::string& key : settings.keys_in("eval")) {
    const ManifestEntry& entry = *settings.find(key);
    if ((name_of(key) == "score" || name_of(key) == "validate") && entry.value &&
        entry.value->kind() == SL_TEXT) {
      const auto source = sources.find(entry.value->as<std::string>());
      if (source != sources.end() && source->second.path == path && source->first != "side" &&
          source->first != "main") {
        names.insert(source->first);
      }
    }
  }
  return {names.begin(), names.end()};
}

Rows without_tied_rows(Rows rows, const std::string& other_name, const DataSource& other) {
  const HeldOutRows held_out(marks_of_rows(other.rows()));
  const Marks marks = marks_of_rows(std::make_shared<Rows>(rows));
  const Integers kept =
      rows_where(std::ssize(marks), [&](int64_t row) { return held_out.admits(marks[row]); });
  if (kept.empty()) {
    throw InputError("each of its images is in data.{}, or in one of its groups, so `apart_from` leaves none",
                     other_name);
  }
  if (kept.size() < marks.size()) {
    rows.notes.push_back(fmt::format(
        "{} images are left out, since data.{} has them or their groups; apart_from = [] keeps them",
        marks.size() - kept.size(), other_name));
    rows.table = rows.table.select(kept);
  }
  return rows;
}

}  // namespace

void keep_sets_apart(Settings& settings, Sources& sources) {
  std::map<std::string, std::vector<std::string>> wanted;
  for (const auto& [name, source] : sources) {
    const std::string key = "data." + name + ".apart_from";
    if (!source.dataset.empty()) {
      continue;
    }
    settings.declare(key);
    // A run's own manifest has the key if it had any sets then.
    const bool has_default = name == "side" && !settings.is_from_run("data.side.path");
    const auto usual =
        has_default ? held_out_sets_at(source.path, settings, sources) : std::vector<std::string>();
    if (!usual.empty() || settings.find(key) != nullptr) {
      wanted[name] = settings
                         .get(key, sl::Texts(usual),
                              {"Leaves out the images that those sets have, overlap, or share a group with",
                               "for the side set, the scored sets of its own path; else none"})
                         .list();
    }
  }
  // As they are before any is changed, so that two sets may name each other.
  const Sources whole = sources;
  for (const auto& [name, others] : wanted) {
    DataSource& source = sources.at(name);
    for (const std::string& other : others) {
      if (other == name || !whole.contains(other) || !whole.at(other).dataset.empty()) {
        settings.refuse("data." + name + ".apart_from",
                        fmt::format("names '{}', which is no other set with a `path`", other));
      }
      source.listed = DataSource().listed;
      source.list_rows = [list = source.list_rows, other, scored = whole.at(other)] {
        return without_tied_rows(list(), other, scored);
      };
    }
  }
}

std::string keys_of_draw(const Settings& settings, const std::string& name) {
  const std::string table = key_in("data", name);
  bool is_drawn = false;
  std::set<std::string> lines;
  for (const auto& [key, value] : settings.resolved()) {
    if (key.starts_with(table + ".")) {
      lines.insert(key + "=" + format_value(value));
      is_drawn |= std::ranges::count(drawing_keys, name_of(key)) > 0 && format_value(value) != "0";
    }
  }
  return is_drawn ? fmt::format("{:016x}", stable_hash(join({lines.begin(), lines.end()}))) : "";
}

void repeat_draw(const Settings& settings, const std::string& name, const RowRecord::Draw& draw,
                 DataSource& source) {
  const std::string table = key_in("data", name);
  Settings undrawn = settings;
  for (const std::string& key : drawing_keys) {
    undrawn.discard(key_in(table, key));
  }
  undrawn.discard(table + ".seed");
  source.list_rows = [list = read_rows(undrawn, table, source.path), hashes = draw.hashes] {
    Rows rows = list();
    const std::vector<uint64_t> names = hash_row_names(rows.table);
    const Integers kept = rows_where(
        rows.table.rows(), [&](int64_t row) { return std::ranges::binary_search(hashes, names[row]); });
    if (kept.empty()) {
      throw InputError(
          "none of the {} images that the run drew is there any longer; restore them, or give the set "
          "another `seed`",
          hashes.size());
    }
    if (kept.size() < hashes.size()) {
      rows.warnings.push_back(fmt::format("{} of the {} images that the run drew have gone",
                                          hashes.size() - kept.size(), hashes.size()));
    }
    rows.table = rows.table.select(kept);
    return rows;
  };
  source.limit = 0;
  source.exclusion = {};
}

}  // namespace sidelight
