#include "verify/plugin/trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/file_replacement.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "data/catalogue/demo_task.hpp"
#include "experiment/plugin_options.hpp"
#include "train/step_graph.hpp"
#include "verify/child_process.hpp"
#include "verify/oracle.hpp"

namespace sidelight {
namespace {

constexpr int64_t main_images = 240;

Manifest changed(Manifest manifest, const std::vector<std::string>& overrides) {
  apply_overrides(manifest, overrides);
  return manifest;
}

/// The numbers in all of its states. Throws InputError unless a step can be planned.
int64_t size_of_model(const Manifest& manifest) {
  const Experiment experiment(manifest);
  plan_step(experiment, {reference_backend(), DType::f32, 1});
  int64_t numbers = 0;
  for (const StateDeclaration& state : experiment.model.states()) {
    numbers += element_count(state.shape);
  }
  return numbers;
}

/// With each integer above `largest_kept` replaced. Nothing if it has none.
std::optional<sl::Value> lowered(const sl::Value& value, int64_t largest_kept, int64_t to) {
  if (value.kind() == SL_INTEGER && value.as<int64_t>() > largest_kept) {
    return to;
  }
  if (value.kind() != SL_INTEGERS) {
    return std::nullopt;
  }
  Integers list = value.as<Integers>();
  // A layer that was wider than the last stays so, or its idle units would leave the output short of full
  // rank.
  for (int64_t& entry : list) {
    if (entry > largest_kept) {
      entry = entry > list.back() ? std::max(to, largest_kept) : to;
    }
  }
  return list == value.as<Integers>() ? std::nullopt : std::optional<sl::Value>(list);
}

/// Returns what it has set. An option may follow another that was lowered, so each is read anew.
std::vector<std::string> shrink(Manifest& manifest, const std::string& table) {
  std::vector<std::string> changes;
  int64_t size = size_of_model(manifest);
  for (size_t index = 0;; ++index) {
    const KeyValues values = Experiment(manifest).settings().resolved();
    if (index >= values.size()) {
      return changes;
    }
    const auto& [key, value] = values[index];
    const bool is_depth = name_of(key).find("depth") != std::string::npos;
    for (const int64_t to : is_depth ? Integers{2, 10} : Integers{16, 24, 48}) {
      const std::optional<sl::Value> less = lowered(value, is_depth ? 2 : 48, to);
      if (table_of(key) != table || manifest.entries.contains(key) || !less) {
        break;
      }
      try {
        const Manifest smaller = changed(manifest, {key + "=" + format_value(*less)});
        if (const int64_t new_size = size_of_model(smaller); new_size < size) {
          manifest = smaller;
          size = new_size;
          changes.push_back(name_of(key) + " = " + format_value(*less));
        }
      } catch (const InputError&) {
        continue;
      }
    }
  }
}

/// Adam moves a weight by a whole step for a gradient that is 0 but for rounding, unless its epsilon is
/// large.
Manifest steadied(const Manifest& manifest) {
  const Experiment experiment(manifest);
  std::vector<std::string> overrides{"optimiser.clip_norm=1"};
  for (const auto& [key, value] : experiment.settings().resolved()) {
    if (key.starts_with("optimiser.") && name_of(key) == "epsilon") {
      overrides.push_back(key + "=0.1");
    }
  }
  return changed(manifest, overrides);
}

/// Empty if the usual regularizers can act on the method. One that they cannot act on is not wrong.
std::string note_on_regularizers(Manifest manifest) {
  overlay(manifest, load_manifest(library_folder() / "checks" / "partners" / "regularizers.toml"));
  try {
    size_of_model(manifest);
    return "";
  } catch (const InputError& reason) {
    return fmt::format("\nwarning: it can be trained only alone: {}", reason.what());
  }
}

void write_manifest(const fs::path& file, const Manifest& manifest) {
  write_file_atomically(file, format_manifest(Experiment(manifest).settings().resolved()));
}

}  // namespace

Trial::TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "sidelight-check-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    fail_to_write(pattern, errno);
  }
  path = pattern;
}

Trial::TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

Trial::Trial(const fs::path& plugin, const std::vector<std::string>& overrides, std::string device_name,
             int thread_count)
    : device(std::move(device_name)), threads(thread_count) {
  if (!fs::is_regular_file(plugin)) {
    throw InputError("there is no file {}; give the plugin's built library, such as build/NAME.so",
                     plugin.string());
  }
  fs::create_symlink(fs::canonical(plugin), folder_.path / "plugin.so");
  setenv("SIDELIGHT_PLUGINS", folder_.path.c_str(), /*replace=*/1);
  try {
    summary_ = ChildProcess([&] { return prepare(plugin, overrides); }, most_trial_seconds).result();
  } catch (const InputError&) {
    throw;
  } catch (const Error& crash) {
    throw Error("{} could not be created and traced: {}", plugin.string(), crash.what());
  }
}

std::string Trial::prepare(const fs::path& file, const std::vector<std::string>& overrides) const {
  const Plugin plugin = load_plugin(file);
  const fs::path images = folder_.path / "images";
  write_demo_images(images, main_images, 1);
  std::vector<std::string> failures;
  for (Manifest manifest : manifests_with(plugin)) {
    apply_overrides(manifest, {"data.main.path=" + format_value((images / "main").string()),
                               "data.side.path=" + format_value((images / "side").string())});
    apply_overrides(manifest, overrides);
    const char* partner_key = plugin.table->kind == SL_METHOD ? "encoder.plugin" : "method.plugin";
    const std::string partner = Settings(manifest).required_text(partner_key);
    try {
      const std::vector<std::string> changes = shrink(manifest, options_table(plugin));
      write_manifest(learning_manifest(), manifest);
      write_manifest(steady_manifest(), steadied(manifest));
      return fmt::format("{} with {}{}{}{}", plugin.describe(), partner, changes.empty() ? "" : ", at ",
                         join(changes),
                         plugin.table->kind == SL_METHOD ? note_on_regularizers(manifest) : "");
    } catch (const InputError& reason) {
      // The trial with a frozen teacher is only for methods that ask for one.
      const bool is_for_others =
          std::string_view(reason.what()).find("the method learns from none") != std::string_view::npos;
      if (failures.empty() || (!is_for_others && !failures[0].ends_with(reason.what()))) {
        failures.push_back(fmt::format("with {}: {}", partner, reason.what()));
      }
    }
  }
  throw InputError(
      "no step could be planned. --set changes any key of the trial manifest, and `train --debug` gives the "
      "source line of a wrong shape.\n{}",
      join(failures, "\n"));
}

}  // namespace sidelight
