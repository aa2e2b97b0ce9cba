#include "experiment/sweep_grid.hpp"

#include <fmt/format.h>
#include <sidelight/limits.hpp>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "manifest/option_check.hpp"
#include "manifest/rows.hpp"
#include "manifest/settings.hpp"

namespace sidelight {
namespace {

constexpr std::string_view sweep_prefix = "sweep.";
constexpr const char* variant_key = "variant";
constexpr size_t most_runs = 10'000;
const std::vector<std::string> variants{"baseline", "naive", "side"};

struct Axis {
  std::string key;
  /// As TOML.
  std::vector<std::string> items;
  ManifestEntry source;
  /// The lists that rows have of their own, in place of `items`, which may be empty.
  std::map<std::string, std::shared_ptr<const Axis>> of_rows;
};

std::string unquoted(const std::string& item) {
  return item.starts_with('"') ? item.substr(1, item.size() - 2) : item;
}

/// `full_key` is sweep.KEY or rows.NAME.sweep.KEY.
Axis read_axis(const Settings& settings, const std::string& full_key, const std::string& key) {
  const ManifestEntry& entry = *settings.find(full_key);
  const std::set<std::string> different(entry.items.begin(), entry.items.end());
  if (entry.items.empty() || different.contains("") || different.size() < entry.items.size()) {
    settings.refuse(full_key, "must list the values to try, each once, such as [1, 2]");
  }
  if (const ManifestEntry* fixed = settings.find(key); fixed != nullptr && fixed->layer > entry.layer) {
    settings.refuse(key, fmt::format("is varied by {}; change that list instead", full_key));
  }
  return {key, entry.items, entry};
}

Axis read_variants(Settings& settings) {
  const std::string key = std::string(sweep_prefix) + variant_key;
  Axis axis{.key = variant_key, .items = settings.get(key, sl::Texts(variants)).list()};
  for (const std::string& variant : axis.items) {
    if (std::ranges::count(variants, variant) == 0 || std::ranges::count(axis.items, variant) > 1) {
      settings.refuse(
          key, fmt::format("cannot have '{}' there; list each of {} at most once", variant, join(variants)));
    }
  }
  const bool has_both = settings.find("data.side") != nullptr && !settings.tables_in("regularizer").empty();
  // Rows may bring their own.
  if (axis.items.empty() || (!has_both && settings.find("rows") == nullptr)) {
    settings.refuse("sweep",
                    "compares runs with and without a side set and a regularizer, so the manifest needs "
                    "[data.side] and [regularizer.NAME]; or list other values to try, such as "
                    "--set 'sweep.train.epochs=[10, 20]'");
  }
  return axis;
}

sl::Integers read_seeds(Settings& settings) {
  const std::string key = std::string(sweep_prefix) + "seed";
  if (settings.find(key) != nullptr) {
    read_axis(settings, key, "seed");
  }
  const auto first = settings.get<int64_t>("seed", 0, /*help=*/{}, sl::between(0, 1e18));
  return settings.get(key, sl::Integers{first, first + 1, first + 2}, /*help=*/{}, sl::at_least(0));
}

/// All of them, unless `sweep.row` or a `row` that was given later has chosen.
Axis read_rows(Settings& settings) {
  const std::vector<std::string> names = row_names(settings.manifest());
  const std::string list_key = std::string(sweep_prefix) + row_key;
  const ManifestEntry* one = settings.find(row_key);
  const std::string key =
      one != nullptr && (one->is_override || settings.find(list_key) == nullptr) ? row_key : list_key;
  const Axis axis{.key = row_key, .items = settings.get(key, sl::Texts(names)).list()};
  if (axis.items.empty()) {
    settings.refuse(key, "must name at least one of the tables [rows.NAME]");
  }
  for (const std::string& row : axis.items) {
    if (std::ranges::count(names, row) == 0) {
      settings.refuse(key, fmt::format("has '{}', but the rows are {}", row, join(names)));
    }
  }
  return axis;
}

/// A key that is given for all rows may be the only one in which some of them differ.
void need_rows_to_stay_apart(const Settings& settings, const std::vector<SweepCell>& cells) {
  std::map<std::map<std::string, std::string>, const SweepCell*> by_values;
  for (const SweepCell& cell : cells) {
    std::map<std::string, std::string> values;
    for (const auto& [key, entry] : cell.manifest.entries) {
      if (key != "seed") {
        values[key] = entry.value ? format_value(*entry.value) : "";
      }
    }
    if (const auto [first, is_new] = by_values.emplace(values, &cell); !is_new) {
      settings.refuse("rows", fmt::format("would give the same runs for '{}' and '{}'; do not set the keys "
                                          "in which they differ, or run one of them",
                                          first->second->title, cell.title));
    }
  }
}

/// A row's own `sweep` table varies keys for that row alone, such as the options of its method.
void add_lists_of_row(const Settings& settings, const std::string& row, std::vector<Axis>& axes) {
  Manifest manifest = settings.manifest();
  for (const auto& [name, entry] : row_entries(settings.manifest(), row)) {
    if (entry.is_table || !name.starts_with(sweep_prefix)) {
      continue;
    }
    // It may come through `like`.
    const std::string full_key = key_in(key_in("rows", row), name);
    manifest.entries.insert_or_assign(full_key, entry);
    const Settings with_row(manifest);
    const std::string key = name.substr(sweep_prefix.size());
    if (key == "seed" || key == "scale" || key == variant_key || key == row_key) {
      with_row.refuse(full_key, "cannot differ between rows; remove it");
    }
    const auto known = std::ranges::find(axes, key, &Axis::key);
    (known != axes.end() ? *known : axes.emplace_back(key)).of_rows[row] =
        std::make_shared<const Axis>(read_axis(with_row, full_key, key));
  }
}

/// The rows come first, so that other lists apply to each. The variants come last, because they remove keys.
std::vector<Axis> read_axes(Settings& settings) {
  std::vector<Axis> axes;
  if (settings.find("rows") != nullptr || settings.find(std::string(sweep_prefix) + row_key) != nullptr) {
    axes.push_back(read_rows(settings));
  }
  bool has_variants = false;
  for (const std::string& key : settings.keys_in("sweep")) {
    const std::string inner = key.substr(sweep_prefix.size());
    if (inner == "scale") {
      settings.refuse(key, "cannot be varied; run a sweep for each scale");
    }
    has_variants |= inner == variant_key;
    if (inner != "seed" && inner != variant_key && inner != row_key) {
      axes.push_back(read_axis(settings, key, inner));
    }
  }
  if (!axes.empty() && axes[0].key == row_key) {
    for (const std::string& row : std::vector(axes[0].items)) {
      add_lists_of_row(settings, row, axes);
    }
  }
  if (has_variants || axes.empty()) {
    axes.push_back(read_variants(settings));
  }
  return axes;
}

void apply_variant(SweepCell& cell, const std::vector<Axis>& axes, const std::string& variant) {
  if (variant != "side") {
    erase_entry(cell.manifest, "regularizer");
  }
  if (variant == "baseline") {
    apply_overrides(cell.manifest, {"data.side.ratio=0"});
  }
  for (size_t index = 0; index < cell.values.size(); ++index) {
    const std::string& key = axes[index].key;
    if ((variant != "side" && key.starts_with("regularizer.")) ||
        (variant == "baseline" && key.starts_with("data.side."))) {
      cell.values[index].clear();
    }
  }
}

PublishedScores read_published(const Manifest& manifest, const std::string& row) {
  constexpr std::string_view prefix = "published.";
  PublishedScores scores;
  for (const auto& [key, entry] : row_entries(manifest, row)) {
    if (entry.is_table || split(key, '.')[0] != "published") {
      continue;
    }
    const auto percent = entry.value ? convert_to_kind(*entry.value, SL_NUMBER) : std::nullopt;
    if (!percent || split(key, '.').size() != 3) {
      throw InputError("{}: write a published score in percent, as published.EVALUATION.linear = 61.5",
                       entry.origin);
    }
    scores[key.substr(prefix.size())] = percent->as<double>() / 100;
  }
  return scores;
}

SweepCell with_item(SweepCell cell, const std::vector<Axis>& axes, const Axis& axis,
                    const std::string& item) {
  if (axis.key == variant_key) {
    apply_variant(cell, axes, item);
  } else if (axis.key == row_key) {
    cell.published = read_published(cell.manifest, item);
    apply_overrides(cell.manifest, {fmt::format("{}='{}'", row_key, item)});
    cell.manifest = with_row_applied(std::move(cell.manifest));
    erase_entry(cell.manifest, "sweep");
  } else {
    apply_overrides(cell.manifest, {axis.key + "=" + item});
    ManifestEntry& entry = cell.manifest.entries.at(axis.key);
    entry.origin = axis.source.origin;
    entry.folder = axis.source.folder;
  }
  cell.values.push_back(unquoted(item));
  return cell;
}

/// Its last part, unless another key has the same.
std::string short_name(const std::string& key, const std::vector<Axis>& axes) {
  const auto namesakes =
      std::ranges::count_if(axes, [&](const Axis& axis) { return name_of(axis.key) == name_of(key); });
  return namesakes > 1 ? key : name_of(key);
}

/// Where anything of the title is lost, its hash keeps folders apart.
std::string folder_for(std::string title) {
  constexpr size_t most_bytes = 100;
  std::erase(title, ' ');
  std::string folder = title.substr(0, most_bytes);
  const auto is_odd = [](char letter) {
    return !is_plain_name({&letter, 1}) && std::string_view("=,.").find(letter) == std::string_view::npos;
  };
  std::ranges::replace_if(folder, is_odd, '_');
  return folder == title ? folder : fmt::format("{}-{:08x}", folder, stable_hash(title) >> 32U);
}

void give_names(SweepCell& cell, const std::vector<Axis>& axes) {
  std::vector<std::string> parts;
  for (size_t index = 0; index < axes.size(); ++index) {
    const std::string& key = axes[index].key;
    if (const std::string& value = cell.values[index]; !value.empty()) {
      parts.push_back(key == variant_key || key == row_key ? value : short_name(key, axes) + "=" + value);
    }
  }
  cell.title = parts.empty() ? "default" : join(parts);
  cell.folder = folder_for(cell.title);
}

}  // namespace

SweepGrid read_sweep(Manifest manifest) {
  Settings settings(manifest);
  SweepGrid grid{.seeds = read_seeds(settings)};
  const std::vector<Axis> axes = read_axes(settings);
  erase_entry(manifest, "sweep");
  manifest.is_swept = true;
  grid.cells = {
      {.manifest = axes[0].key == row_key ? std::move(manifest) : with_row_applied(std::move(manifest))}};
  for (const Axis& axis : axes) {
    const auto axis_of = [&](const SweepCell& cell) -> const Axis& {
      return !axis.of_rows.empty() && axis.of_rows.contains(cell.values[0]) ? *axis.of_rows.at(cell.values[0])
                                                                            : axis;
    };
    size_t runs = 0;
    for (const SweepCell& cell : grid.cells) {
      runs += std::max<size_t>(axis_of(cell).items.size(), 1) * grid.seeds.size();
    }
    if (runs > most_runs) {
      settings.refuse("sweep", fmt::format("asks for more than {} runs; shorten its lists", most_runs));
    }
    grid.keys.push_back(axis.key);
    std::vector<SweepCell> finer;
    std::set<std::vector<std::string>> seen;
    for (const SweepCell& cell : grid.cells) {
      const Axis& own = axis_of(cell);
      if (own.items.empty()) {
        finer.emplace_back(cell).values.emplace_back();
      }
      for (const std::string& item : own.items) {
        if (SweepCell next = with_item(cell, axes, own, item); seen.insert(next.values).second) {
          finer.push_back(std::move(next));
        }
      }
    }
    grid.cells = std::move(finer);
  }
  for (SweepCell& cell : grid.cells) {
    give_names(cell, axes);
  }
  if (axes[0].key == row_key) {
    need_rows_to_stay_apart(settings, grid.cells);
  }
  return grid;
}

void equalise_steps(SweepGrid& grid, const sl::Integers& steps) {
  std::map<std::vector<std::string>, std::vector<size_t>> alike;
  for (size_t cell = 0; cell < grid.cells.size(); ++cell) {
    std::vector<std::string> values;
    for (size_t axis = 0; axis < grid.keys.size(); ++axis) {
      const std::string& key = grid.keys[axis];
      if (key != variant_key && !key.starts_with("data.side.") && !key.starts_with("regularizer.")) {
        values.push_back(grid.cells[cell].values[axis]);
      }
    }
    alike[values].push_back(cell);
  }
  for (const auto& [values, cells] : alike) {
    const int64_t most = steps[std::ranges::max(cells, {}, [&](size_t cell) { return steps[cell]; })];
    for (const size_t cell : cells) {
      if (steps[cell] < most) {
        grid.cells[cell].manifest.defaults.insert_or_assign("train.steps", most);
      }
    }
  }
}

}  // namespace sidelight
