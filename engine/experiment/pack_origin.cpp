#include "experiment/pack_origin.hpp"

#include <fmt/format.h>

#include "base/context.hpp"
#include "base/parallel.hpp"
#include "base/path_pattern.hpp"
#include "base/random.hpp"
#include "data/rows/pack.hpp"
#include "data/rows/row_files.hpp"
#include "manifest/path_setting.hpp"

namespace sidelight {
namespace {

/// A hash of each file's size and time, and of the part of it that each row is.
std::string stamp_of_files(const DataSource& source) {
  const RowFiles files(source.rows());
  std::vector<uint64_t> hashes(files.size());
  for_each_index(files.size(), current_context().threads, [&](int64_t row) {
    std::string text;
    // A slide has millions of rows, and is asked once.
    if (row == 0 || files.cell(column::path, row) != files.cell(column::path, row - 1)) {
      std::error_code missing;
      text = fmt::format("{} {}", fs::file_size(files.path(row), missing),
                         fs::last_write_time(files.path(row), missing).time_since_epoch().count());
    }
    hashes[row] = stable_hash(text + files.part(row));
  });
  return fmt::format("{:016x}", stable_hash({reinterpret_cast<const char*>(hashes.data()),
                                             hashes.size() * sizeof(uint64_t)}));
}

}  // namespace

std::string describe_origin(const Settings& settings, const DataSets& data, const std::string& name,
                            ImageShape packed) {
  KeyValues values{{"format", 1},
                   {"version", SIDELIGHT_VERSION},
                   {"set", name},
                   {"stamp", stamp_of_files(data.source(name))}};
  for (const auto& [key, value] : settings.resolved()) {
    // The last two say which columns a set keeps.
    if (key.starts_with("data.") || key.starts_with("eval.") || key == "train.sample_weight") {
      values.emplace_back(key,
                          name_of(key) == "size" ? sl::Value(Integers{packed.height, packed.width}) : value);
    }
  }
  return format_manifest(values);
}

bool read_checks_source(Settings& settings, const std::string& table, const fs::path& path) {
  const std::string key = table + ".check_source";
  const std::optional<bool> given = settings.get_if_given(
      key, true, "Whether a pack is refused if its source is on this machine and has changed");
  if (!given) {
    return true;
  }
  if (path.empty() || (leads_anywhere(path) && !is_pack(path))) {
    settings.mark_idle(key, table + ".path", "on a set that is not a pack");
  }
  return *given;
}

std::optional<std::string> check_pack_origin(Settings settings, const std::string& table,
                                             const fs::path& pack) {
  const std::string text = read_checks_source(settings, table, pack) ? pack_origin(pack) : "";
  if (text.empty()) {
    return std::nullopt;
  }
  std::string change;
  fs::path source_path;
  try {
    Settings origin(parse_manifest(text, pack.string()));
    const std::string name = origin.required_text("set");
    source_path = read_image_path(origin, "data." + name + ".path");
    if (!leads_anywhere(source_path)) {
      return std::nullopt;
    }
    const DataSets data(origin);
    const std::shared_ptr<const ImageSet> set = data.open(name);
    // A copy of the same files has other times, so only the pixels can tell.
    const bool is_touched = stamp_of_files(data.source(name)) != origin.required_text("stamp");
    change = compare_pack(pack, *set, data.source(name).rows()->table, is_touched, current_context().threads);
    if (change.empty()) {
      return is_touched
                 ? std::optional(fmt::format("the files of {} have been touched since they were packed, so "
                                             "each was read and compared; pack them again to save that time",
                                             source_path.string()))
                 : std::nullopt;
    }
  } catch (const MissingData&) {
    return std::nullopt;
  } catch (const Error& reason) {
    return fmt::format("its pack cannot be compared with {}: {}", source_path.string(), reason.what());
  }
  settings.refuse(
      table + ".path",
      fmt::format("is a pack of {}, which has changed since: {}. Run `sidelight data pack` again, or set "
                  "{}.check_source = false to use the pack as it is",
                  source_path.string(), change, table));
}

}  // namespace sidelight
