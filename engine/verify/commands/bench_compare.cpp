// Saved results of `bench`, side by side.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/json_depth.hpp"
#include "base/median.hpp"
#include "base/text.hpp"
#include "report/text_tables.hpp"
#include "verify/benchmark.hpp"
#include "verify/commands/commands.hpp"

namespace sidelight {
namespace {

struct SavedBenchmark {
  std::string name;
  /// What was run, and on what.
  std::map<std::string, std::string> conditions;
  /// Of each step.
  Numbers images_per_s;
  size_t planned_bytes = 0;
  /// For an image.
  std::map<std::string, double> op_seconds;
};

/// Files of 1.0.0 lack some.
constexpr std::array usual_conditions{"manifest",        "version",   "device",  "hardware",
                                      "instruction_set", "precision", "threads", "batch_size"};

SavedBenchmark read_benchmark(const fs::path& file) {
  const auto text_of = [](const nlohmann::json& value) {
    return value.is_string() ? value.get<std::string>() : value.is_null() ? "-" : value.dump();
  };
  try {
    const nlohmann::json figures = nlohmann::json::parse(shallow_json(read_file(file), file.string()));
    SavedBenchmark saved{.name = file.string(), .planned_bytes = figures.at("planned_bytes")};
    for (const char* key : usual_conditions) {
      saved.conditions[key] = text_of(figures.value(key, nlohmann::json()));
    }
    const nlohmann::json settings = figures.value("settings", nlohmann::json::object());
    for (const auto& [key, value] : settings.items()) {
      saved.conditions.emplace(key, text_of(value));
    }
    const double images = figures.at("batch_size");
    for (const double seconds : figures.at("step_seconds")) {
      saved.images_per_s.push_back(images / seconds);
    }
    for (const nlohmann::json& op : figures.value("ops", nlohmann::json::array())) {
      saved.op_seconds[op.at("op")] = op.at("seconds").get<double>() / images;
    }
    const auto is_speed = [](double speed) { return std::isfinite(speed) && speed > 0; };
    if (!saved.images_per_s.empty() && std::ranges::all_of(saved.images_per_s, is_speed)) {
      return saved;
    }
  } catch (const nlohmann::json::exception& fault) {
    throw InputError("{} is not a file that `bench --out` wrote: {}", file.string(), fault.what());
  }
  throw InputError("{} has no timed steps; write it anew with `bench --out`", file.string());
}

/// The middle half of the ratios of every step of one to every step of the other.
std::string spread_of_ratio(const Numbers& speeds, const Numbers& base) {
  if (speeds.size() < 2 || base.size() < 2) {
    return "-";
  }
  // Evenly spaced steps stand for a long series.
  constexpr size_t most_steps = 1000;
  Numbers ratios;
  for (size_t own = 0; own < speeds.size(); own += 1 + speeds.size() / most_steps) {
    for (size_t other = 0; other < base.size(); other += 1 + base.size() / most_steps) {
      ratios.push_back(speeds[own] / base[other]);
    }
  }
  std::ranges::sort(ratios);
  const size_t quarter = (ratios.size() - 1) / 4;
  return fmt::format("{:.2f} to {:.2f}", ratios[quarter], ratios[ratios.size() - 1 - quarter]);
}

/// A column for each file.
class Comparison {
 public:
  explicit Comparison(const std::vector<fs::path>& files) {
    std::ranges::transform(files, std::back_inserter(all_), read_benchmark);
    add_row("", [](const SavedBenchmark& saved) { return saved.name; });
    add_conditions();
    add_speeds();
    add_ops();
  }

  const TextTable& table() const { return table_; }

 private:
  void add_row(const std::string& title, const std::function<std::string(const SavedBenchmark&)>& cell) {
    std::ranges::transform(all_, std::back_inserter(table_.emplace_back(1, title)), cell);
  }

  /// The usual ones, and the settings that differ.
  void add_conditions() {
    const auto add = [&](const std::string& key) {
      add_row(key, [&](const SavedBenchmark& saved) {
        return saved.conditions.contains(key) ? saved.conditions.at(key) : "-";
      });
    };
    std::ranges::for_each(usual_conditions, add);
    std::set<std::string> differing;
    for (const SavedBenchmark& one : all_) {
      for (const SavedBenchmark& other : all_) {
        const bool has_settings = other.conditions.at("version") != "-";
        for (const auto& [key, value] : one.conditions) {
          if (has_settings && std::ranges::count(usual_conditions, key) == 0 &&
              (!other.conditions.contains(key) || other.conditions.at(key) != value)) {
            differing.insert(key);
          }
        }
      }
    }
    std::ranges::for_each(differing, add);
  }

  void add_speeds() {
    const SavedBenchmark& base = all_.front();
    add_row("planned memory", [](const SavedBenchmark& saved) { return format_bytes(saved.planned_bytes); });
    add_row("images/s", [](const SavedBenchmark& saved) {
      const auto [least, most] = std::ranges::minmax(saved.images_per_s);
      return fmt::format("{:.1f} ({:.1f} to {:.1f})", median(saved.images_per_s), least, most);
    });
    add_row("speed ratio", [&](const SavedBenchmark& saved) {
      return fmt::format("{:.2f}", median(saved.images_per_s) / median(base.images_per_s));
    });
    add_row("its spread", [&](const SavedBenchmark& saved) {
      return &saved == &base ? "" : spread_of_ratio(saved.images_per_s, base.images_per_s);
    });
  }

  void add_ops() {
    const std::map<std::string, double>& base = all_.front().op_seconds;
    std::map<std::string, double> longest;
    for (const SavedBenchmark& saved : all_) {
      for (const auto& [op, seconds] : saved.op_seconds) {
        longest[op] = std::max(longest[op], seconds);
      }
    }
    std::vector<std::string> ops = names_in(longest);
    std::ranges::sort(ops, std::greater(), [&](const std::string& op) { return longest.at(op); });
    for (const std::string& op : ops) {
      add_row(op, [&](const SavedBenchmark& saved) -> std::string {
        if (!saved.op_seconds.contains(op)) {
          return "-";
        }
        const double seconds = saved.op_seconds.at(op);
        const bool has_ratio = &saved.op_seconds != &base && base.contains(op);
        return fmt::format("{:.1f} us{}", 1e6 * seconds,
                           has_ratio ? fmt::format(" ({:.2f})", base.at(op) / seconds) : "");
      });
    }
  }

  std::vector<SavedBenchmark> all_;
  TextTable table_;
};

}  // namespace

void compare_benchmarks(const Context& context, const std::vector<fs::path>& files) {
  const ContextScope scope(context);
  if (files.size() < 2) {
    throw InputError("--compare needs at least two files that `bench --out` wrote");
  }
  say("{}", format_table(Comparison(files).table()));
  say("\nA ratio above 1 is faster than the first file. The spread holds half of the ratios between their "
      "steps. "
      "An op's time is for one image.");
}

}  // namespace sidelight
