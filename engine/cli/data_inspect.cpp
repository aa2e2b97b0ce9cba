#include <algorithm>
#include <mutex>

#include "base/console.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/paths.hpp"
#include "data/rows/row_files.hpp"
#include "experiment/source_settings.hpp"

namespace sidelight {
namespace {

using Tally = std::map<std::string, int64_t>;

struct Findings {
  Tally classes;
  Tally groups;
  Tally splits;
  Tally sizes;
  Tally depths;
  Tally channel_names;
  /// By row.
  std::map<int64_t, std::string> unreadable;
};

void add_shape(Findings& findings, ImageShape shape) {
  ++findings.sizes[fmt::format("{}x{}", shape.height, shape.width)];
  ++findings.depths[fmt::format("{} x {}", shape.channels, name_of(shape.samples))];
}

Findings inspect_rows(const RowFiles& files, int64_t count, int threads) {
  Findings findings;
  std::mutex lock;
  for_each_index(count, threads, [&](int64_t row) {
    try {
      const std::shared_ptr<const ImageFile> file = files.open(row);
      const ImageShape shape = file->read(files.query(row)).shape;
      const std::string names = join(files.channel_names(*file, row), " | ");
      const std::scoped_lock held(lock);
      add_shape(findings, shape);
      ++findings.channel_names[names];
    } catch (const InputError& error) {
      const std::scoped_lock held(lock);
      findings.unreadable[row] = error.what();
    }
  });
  for (int64_t row = 0; row < count; ++row) {
    if (files.rows().table.find(column::labels) == nullptr) {
      ++findings.classes[std::string(files.cell(column::label, row))];
    }
    for (const std::string& label : split(files.cell(column::labels, row), label_separator)) {
      ++findings.classes[label];
    }
    ++findings.groups[std::string(files.cell(column::group, row))];
    ++findings.splits[std::string(files.cell(column::split, row))];
  }
  return findings;
}

Findings inspect_named_set(const ImageSet& set) {
  Findings findings;
  for (int64_t index = 0; index < set.size(); ++index) {
    add_shape(findings, set.shape());
    ++findings.classes[set.classes().empty() ? "" : set.classes()[set.label(index)]];
  }
  return findings;
}

/// The commonest first. Says nothing if all are empty.
void print_tally(const char* subject, const Tally& tally, size_t shown) {
  std::vector<std::pair<std::string, int64_t>> entries(tally.begin(), tally.end());
  if (std::ranges::all_of(entries, [](const auto& entry) { return entry.first.empty(); })) {
    return;
  }
  std::ranges::stable_sort(entries, std::greater(), &std::pair<std::string, int64_t>::second);
  std::vector<std::string> parts;
  for (size_t index = 0; index < std::min(entries.size(), shown); ++index) {
    parts.push_back(fmt::format("{} ({})", entries[index].first.empty() ? "none" : entries[index].first,
                                entries[index].second));
  }
  say("  {:<11} {}{}", subject, join(parts),
      entries.size() > shown ? fmt::format(" and {} more", entries.size() - shown) : "");
}

void inspect(const std::string& title, const DataSource& source, int threads) {
  int64_t count = 0;
  Findings findings;
  if (source.dataset.empty()) {
    const RowFiles files(source.rows());
    for (const std::string& note : files.rows().notes) {
      remark("{}: {}", title, note);
    }
    print_warnings(files.rows().warnings);
    count = files.size();
    findings = inspect_rows(files, count, threads);
  } else {
    const auto set = open_image_set(source, std::nullopt);
    count = set->size();
    findings = inspect_named_set(*set);
  }

  say("{}", title);
  say("  {:<11} {}", "images", count);
  constexpr size_t most_classes = 1000;
  constexpr size_t most_others = 8;
  print_tally("classes", findings.classes, most_classes);
  if (findings.classes.contains("")) {
    say("  {:<11} {} images have none", "labels", findings.classes.at(""));
  }
  print_tally("groups", findings.groups, most_others);
  print_tally("splits", findings.splits, most_others);
  print_tally("sizes", findings.sizes, most_others);
  print_tally("depths", findings.depths, most_others);
  print_tally("channels", findings.channel_names, most_others);
  say("  {:<11} {}", "unreadable", findings.unreadable.size());
  for (const auto& [row, reason] : findings.unreadable) {
    say("    {}", reason);
  }
}

}  // namespace

void data_inspect_command(const ManifestArguments& given, int threads) {
  // The sets are not opened in a run's format, which would refuse the very sets that need a look.
  Settings settings(manifest_at(given.file, given.overrides));
  const bool is_manifest = is_manifest_file(given.file);
  std::map<std::string, DataSource> sources;
  for (const std::string& name : settings.tables_in("data")) {
    const std::string table = key_in("data", name);
    DataSource& source = sources[is_manifest ? table : given.file.string()] = read_source(settings, table);
    read_channel_names(settings, table, source);
  }
  if (!is_manifest) {
    settings.refuse_unknown_keys();
  }
  if (sources.empty()) {
    settings.refuse("data", "has no set to inspect; add a [data.main] table");
  }
  for (const auto& [title, source] : sources) {
    inspect(title, source, threads);
  }
}

}  // namespace sidelight
